"""What does compression cost in accuracy, and is it better than starting small?

    python -m experiments.compression --corpus emodb --split random --folds 5 --seeds 3

That is five runs of as many epochs each, and about nine minutes on two cores with
`--set calibration_folds=0`.
"""

from dataclasses import replace

import capsjax
from capsjax.cli import Flattened, run_command
from capsjax.compile_cache import keep_compiled_programs


def main(options: Flattened, rates: tuple[float, ...] = (0.25, 0.5, 0.75)) -> None:
    """Compare a capsule model (dclstm by default) with itself compressed at each rate.

    Args:
        rates: Shares of the capsule dimensions to remove. One more model starts as small as the
            middle rate leaves it.
    """
    from capsjax.report.comparison_figures import compression_figure
    from capsjax.report.tables import compression_tables
    from capsjax.report.terminal import show

    keep_compiled_programs()
    options = replace(options, model=options.model or "dclstm")
    rates = tuple(sorted({0.0, *rates}))
    variants = {f"rate {rate:g}": replace(options, compression=rate) for rate in rates}
    study = capsjax.compare(variants, options.out)

    small = study.runs[f"rate {rates[len(rates) // 2]:g}"].ensemble.module
    sizes = (f"{field}={getattr(small, field)}" for field in ("primary_dim", "class_dim"))
    from_the_start = replace(options, compression=0.0, set=(*options.set, *sizes))
    curve = list(study.runs.values())
    study = capsjax.compare(variants | {"small from the start": from_the_start}, options.out)
    compression_figure(list(rates), curve).savefig(study.folder / "compression.pdf")
    show(*(table for run in curve for table in compression_tables(run)))
    study.show()


if __name__ == "__main__":
    run_command(main, prog="python -m experiments.compression")
