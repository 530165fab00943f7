"""How much does a run on one corpus help with a few clips of another?

    capsjax repro --corpus emodb --model cenn-plus --split none --seeds 3 --out runs/all-emodb
    python -m experiments.transfer --start-from runs/all-emodb --corpus ravdess --seeds 3 \\
        --classes angry disgust fear happy neutral sad

That is three small runs, and under a minute on two cores.
"""

from dataclasses import replace

import numpy as np

import capsjax
from capsjax.cli import Flattened, run_command
from capsjax.compile_cache import keep_compiled_programs
from experiments.splits import split_file


def main(options: Flattened, clips: int = 50) -> None:
    """Tune a run on a few clips of the first half of the speakers, and test it on the second half.

    Args:
        clips: How many, dealt evenly among the classes.
    """
    from capsjax.config.choices import choose_corpus

    keep_compiled_programs()
    if options.start_from is None or options.split or options.folds != 1:
        raise capsjax.CapsjaxError("Give --start-from, and leave out --split and --folds.")
    corpus, earlier = choose_corpus(options), capsjax.load(options.start_from).config
    tested = np.isin(corpus.column("speaker"), corpus.speakers[len(corpus.speakers) // 2 :])
    labels = np.array([clip.label for clip in corpus.clips])
    order = np.random.RandomState(options.split_seed).permutation(np.flatnonzero(~tested))
    turns = [np.sum(labels[order[:place]] == labels[clip]) for place, clip in enumerate(order)]
    roles = np.where(tested, "test", "unused")
    roles[order[np.argsort(turns, kind="stable")[:clips]]] = "train"

    tuned = replace(options, split=split_file(options, corpus, roles[None]))
    variants = {
        "started and tuned": tuned,
        "started, not tuned": replace(tuned, settings={"learning_rate": 0.0}),
        f"the {clips} clips alone": replace(tuned, start_from=None, model=earlier.model),
    }
    capsjax.compare(variants, options.out).show()


if __name__ == "__main__":
    run_command(main, prog="python -m experiments.transfer")
