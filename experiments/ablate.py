"""Which of CENN's parts earn their place?

    python -m experiments.ablate --corpus emodb --split random --folds 5 --seeds 3

That is ten runs, and about nine minutes on two cores.
"""

from dataclasses import replace

import capsjax
from capsjax.cli import Flattened, run_command
from capsjax.compile_cache import keep_compiled_programs

ABLATIONS = {
    "CENN (3 iterations, p = 8)": (),
    "no attention": ("attention=False",),
    "no residual module": ("residual=False",),
    "mean pooling, no capsules": ("capsules=False",),
    "1 routing iteration": ("iterations=1",),
    "2 routing iterations": ("iterations=2",),
    "5 routing iterations": ("iterations=5",),
    # Validation stays, so that both sides train on the same clips.
    "no adaptive loss": ("adaptive_loss=False", "validation=True"),
    "MC with p = 1": ("complexity_norm=1",),
    "MC with p = 2": ("complexity_norm=2",),
}


def main(options: Flattened) -> None:
    """Compare CENN with itself, changed in one way at a time."""
    keep_compiled_programs()
    variants = {
        name: replace(options, set=(*options.set, *change)) for name, change in ABLATIONS.items()
    }
    capsjax.compare(variants, options.out).show()


if __name__ == "__main__":
    run_command(main, prog="python -m experiments.ablate")
