"""Which model, or which feature set, is better on the same split and seeds?

    python -m experiments.compare --models dclstm capsnet cnn svm --corpus emodb
    python -m experiments.compare --model dclstm --feature-sets mfcc-dd lpc dwpd --corpus emodb

It costs one run for each row, about a minute for ten seeds on EmoDB with two cores. Runs that
are already under `--out` are reused, and an interrupted one is resumed.
"""

from dataclasses import replace
from itertools import product

import capsjax
from capsjax.cli import Flattened, run_command
from capsjax.compile_cache import keep_compiled_programs


def main(
    options: Flattened, models: tuple[str, ...] = (), feature_sets: tuple[str, ...] = ()
) -> None:
    """Compare the first of several models or feature sets with each of the others.

    Args:
        models: Models' names.
        feature_sets: Feature sets' names. With several models too, every pair is run.
    """
    keep_compiled_programs()
    variants = {
        " on ".join(filter(None, pair)): replace(
            options, model=pair[0] or options.model, features=pair[1] or options.features
        )
        for pair in product(models or [""], feature_sets or [""])
    }
    capsjax.compare(variants, options.out).show()


if __name__ == "__main__":
    run_command(main, prog="python -m experiments.compare")
