"""What does training on raters' votes do, compared with training on the labels?

    python -m experiments.votes --corpus votes.csv --model cenn-plus --folds 6 --seeds 3

The table needs a column votes_<class> for each class. That is two runs: about three minutes for 24
of CREMA-D's actors on two cores.
"""

from dataclasses import replace

import numpy as np

import capsjax
from capsjax.cli import Flattened, run_command
from capsjax.compile_cache import keep_compiled_programs


def main(options: Flattened) -> None:
    """Score both against the raters' majority, where there is one, and against the votes."""
    from capsjax.config.choices import choose_corpus
    from capsjax.metrics.calibration import calibration_error
    from capsjax.report.tables import Table, percent
    from capsjax.report.terminal import show

    keep_compiled_programs()
    shares = {"labels": 0.0, "votes": 1.0}
    variants = {name: replace(options, settings={"vote_share": s}) for name, s in shares.items()}
    study = capsjax.compare(variants, options.out)
    by_id, rows = {clip.id: clip.votes for clip in choose_corpus(options).clips}, []
    for name, run in study.runs.items():
        said = run.answers.of_seeds(run.answers.finite)
        votes = np.array([[by_id[id].get(c, 0) for c in said.classes] for id in said.ids])
        clear = (votes == votes.max(axis=1, keepdims=True)).sum(axis=1) == 1
        majority, mean = votes.argmax(axis=1)[clear], said.probabilities.mean(axis=0)[clear]
        agreement = (said.predicted[:, clear] == majority).mean(axis=1)
        heard = votes[clear] / votes[clear].sum(axis=1, keepdims=True)
        rows.append(
            (
                name,
                f"{percent(agreement.mean())} ± {percent(agreement.std(ddof=len(agreement) > 1))}",
                percent(calibration_error(mean, majority)),
                percent(np.abs(mean - heard).sum(axis=1).mean() / 2),
                percent(run.metrics["calibration"]["uncalibrated_error"]),
                percent(run.metrics["calibration"]["error"]),
            )
        )
    study.show()
    header = (
        *("Trained on", "Agrees with majority", "Calibration error, majority"),
        *("Distance to votes", "Calibration error, labels", "The same, calibrated"),
    )
    show(Table(f"{clear.sum()} clips with a majority, %; the seeds' plain mean", header, rows))


if __name__ == "__main__":
    run_command(main, prog="python -m experiments.votes")
