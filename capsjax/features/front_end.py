"""The whole way from decoded audio to frames."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

from capsjax.audio.preparation import Preparation, prepared
from capsjax.audio.waveform import Audio, resample
from capsjax.features import probe
from capsjax.features.extraction import compute_in_groups
from capsjax.features.framing import Frames, Waveform
from capsjax.features.table import FeatureSet


@dataclass(frozen=True)
class FrontEnd:
    name: str
    features: FeatureSet
    preparation: Preparation

    def frames(
        self, audios: Iterable[Audio], speeds: tuple[float, ...] = (1.0,)
    ) -> Iterator[Frames]:
        """For each clip in turn, its frames when played at each speed. Nothing is cached."""
        rate = self.features.sample_rate

        def waveforms() -> Iterator[Waveform]:
            for audio in audios:
                samples = prepared(audio, self.preparation, rate).samples
                for speed in speeds:
                    yield resample(Audio(samples, round(rate * speed)), rate).samples

        return compute_in_groups(self.features, waveforms())

    @cached_property
    def probed(self) -> Frames:
        """The frames of one fixed sound, as the code makes them now."""
        return next(self.frames([probe.probe_sound()]))

    @property
    def summary(self) -> tuple[float, ...]:
        return probe.summary(self.probed) if self.features.given is None else ()
