"""Does a test clip keep its label after a change that says nothing about emotion?

    python -m experiments.robustness runs/emodb

It predicts the run's test clips once as they are and once for each change. That takes seconds for
most models; `--clips 200` shortens it for those on Whisper.
"""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from tyro.conf import Positional

import capsjax
from capsjax.cli import run_command


def main(run: Positional[Path], clips: int | None = None) -> None:
    """Change each test clip, and ask the fold that tested it again.

    Args:
        run: A run folder, whose corpus is still where it was.
        clips: Use only this many test clips, drawn at random.
    """
    import pandas as pd

    from capsjax.data.reading import read_clips
    from capsjax.data.sources import open_corpus
    from capsjax.report.tables import Table, percent
    from capsjax.report.terminal import show
    from experiments.inaudible import CHANGES, Recording

    saved = capsjax.load(run)
    by_id = {clip.id: clip for clip in open_corpus(saved.config.data.source).clips}
    tested = saved.split.query("role == 'test'")
    tested = tested.sample(min(clips or len(tested), len(tested)), random_state=0)
    plain = {}
    for index, audio in read_clips([by_id[name] for name in tested["id"]]):
        if isinstance(audio, capsjax.CapsjaxError):
            raise audio
        plain[index] = Recording(audio.samples, audio.sample_rate)
    rates = [plain[index].rate for index in range(len(plain))]
    batches = tested.assign(rate=rates).groupby(["fold", "rate"]).indices

    def labels(change: Callable[[Recording, np.random.Generator], Recording]) -> np.ndarray:
        answers = np.empty(len(plain), object)
        for (fold, _), batch in batches.items():
            changed = [change(plain[index], np.random.default_rng(index)) for index in batch]
            rows = saved.predict(
                [x.samples for x in changed], sample_rate=changed[0].rate, fold=int(fold)
            )
            answers[batch] = [pooled(parts) for _, parts in rows.groupby("path", sort=False)]
        return answers

    def pooled(segments: pd.DataFrame) -> str:
        """A change may make a clip long enough to be cut, so its segments are pooled."""
        if len(segments) == 1:
            return segments["predicted"].item()
        return segments.filter(regex="^p_").astype(float).sum().idxmax().removeprefix("p_")

    before = labels(lambda clip, _: clip)
    rows = [(name, percent(np.mean(labels(change) == before))) for name, change in CHANGES.items()]
    show(Table(f"Of {len(before)} test clips of {run}, %", ("Change", "Same label"), rows))


if __name__ == "__main__":
    run_command(main, prog="python -m experiments.robustness")
