"""Does weighting the classes help when some are rare in training?

    python -m experiments.imbalance --corpus CREMA-D --model cenn-plus --folds 6 --seeds 3 \\
        --rare disgust fear sad

That is two runs: about two minutes for 24 of CREMA-D's actors on two cores.
"""

from dataclasses import replace

import numpy as np

import capsjax
from capsjax.cli import Flattened, run_command
from capsjax.compile_cache import keep_compiled_programs
from experiments.splits import split_file


def main(options: Flattened, rare: tuple[str, ...], one_in: int = 10) -> None:
    """Thin out some classes on each fold's training side, and train with and without weights.

    Args:
        rare: The classes to thin out. Their test clips all stay.
        one_in: Keep one in so many of their training clips.
    """
    from capsjax.config.choices import choose_corpus, choose_split
    from capsjax.data.corpus import choose_classes
    from capsjax.data.splits import make_split

    keep_compiled_programs()
    corpus, random = choose_corpus(options), np.random.RandomState(options.split_seed)
    roles = make_split(corpus, choose_split(options, corpus)).roles
    labels = np.array([clip.label for clip in corpus.clips])
    for row in roles:
        for name in choose_classes(corpus, rare).classes:
            clips = random.permutation(np.flatnonzero((row == "train") & (labels == name)))
            row[clips[-(-len(clips) // one_in) :]] = "unused"
    thinned = replace(
        options, split=split_file(options, corpus, roles), folds=1, test_speakers=None
    )
    variants = {
        name: replace(thinned, settings={"class_weighting": weighted})
        for name, weighted in (("weighted", True), ("unweighted", False))
    }
    capsjax.compare(variants, options.out).show()


if __name__ == "__main__":
    run_command(main, prog="python -m experiments.imbalance")
