"""A run's answers, and the clips that its seeds disagree on most."""

from typing import Protocol

import numpy as np
from jaxtyping import Int

from capsjax.evaluation.predictions import Predictions
from capsjax.evaluation.scoring import Metrics
from capsjax.report.style import NothingToDraw
from capsjax.report.tables import Table

NAMED_CLIPS = 12


class Scored(Protocol):
    """A run, or a table of another tool's predictions."""

    @property
    def answers(self) -> Predictions: ...
    @property
    def metrics(self) -> Metrics: ...


def answers_of(run: Scored) -> Predictions:
    """Without the seeds that diverged."""
    if not run.metrics["clips"]:
        raise NothingToDraw("This run has no test clips.")
    return run.answers.of_seeds(run.answers.finite)


def least_stable(answers: Predictions) -> Int[np.ndarray, " chosen"]:
    """Of the clips that the seeds disagree on, those whose commonest answer is the rarest."""
    repeats = answers.votes.max(axis=1)
    order = np.lexsort((-np.count_nonzero(answers.votes, axis=1), repeats))
    return order[repeats[order] < len(answers.seeds)][:NAMED_CLIPS]


def unstable_tables(answers: Predictions) -> list[Table]:
    """The least stable clips under their full names, or nothing if the seeds always agree."""
    names, votes = answers.classes, answers.votes
    rows = [
        (
            answers.ids[clip],
            names[answers.labels[clip]],
            ", ".join(
                f"{names[answer]} × {votes[clip, answer]}"
                for answer in np.argsort(-votes[clip], kind="stable")
                if votes[clip, answer]
            ),
        )
        for clip in least_stable(answers)
    ]
    return [Table("The least stable clips", ("Clip", "Label", "Answers"), rows)] if rows else []
