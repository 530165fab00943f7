"""A split corpus's features, as the fixed-shape arrays that training is given."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import jax
import numpy as np
from numpy.typing import NDArray

from capsjax.data.dataset import Dataset
from capsjax.features.framing import Frames
from capsjax.features.front_end import FrontEnd
from capsjax.features.store import FeatureStore, load_features
from capsjax.features.table import FeatureSet
from capsjax.features.transform import fit_transform
from capsjax.metrics.data_terms import data_terms
from capsjax.training.state import Clips, Fold, Part

_data_terms = jax.jit(data_terms, static_argnames="classes")


@dataclass(frozen=True, repr=False)
class Data:
    dataset: Dataset
    store: FeatureStore
    features: FeatureSet

    @property
    def classes(self) -> tuple[str, ...]:
        return self.dataset.corpus.classes

    @cached_property
    def clips(self) -> Clips:
        store = self.store
        return Clips(store.frames, store.starts, store.lengths, self.dataset.labels)  # type: ignore[arg-type]

    def frames(self, indices: Sequence[int] | NDArray) -> list[Frames]:
        return [self.store.clip(index) for index in indices]

    def shared_folds(self) -> list[Fold]:
        """Folds that index the whole corpus, so that one copy of it serves them all."""
        return [self._shared_fold(fold) for fold in range(self.dataset.split.folds)]

    def _shared_fold(self, fold: int) -> Fold:
        split, labels, classes = self.dataset.split, self.dataset.labels, len(self.classes)

        def part(role: str) -> Part:
            indices, most = split.indices(fold, role), (split.roles == role).sum(axis=1).max()
            return Part(np.resize(indices, most).astype(np.int32), np.int32(len(indices)))  # type: ignore[arg-type]

        def clip_vectors(indices: NDArray) -> NDArray:
            return np.stack([frames.mean(axis=0) for frames in self.frames(indices)])

        train, held = split.indices(fold, "train"), split.indices(fold, "validation")
        transform = fit_transform(self.store, train, labels[train], self.features, classes)
        if not self.dataset.validated:
            return Fold(self.clips, part("train"), transform, None, None)
        terms = _data_terms(clip_vectors(train), labels[train], clip_vectors(held), classes=classes)
        return Fold(self.clips, part("train"), transform, part("validation"), terms)


def featurised(dataset: Dataset, front_end: FrontEnd, speeds: tuple[float, ...] = ()) -> Data:
    store = load_features(dataset.corpus.clips, dataset.survey, front_end, speeds)
    return Data(dataset, store, front_end.features)
