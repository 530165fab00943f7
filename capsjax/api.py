"""The pipeline, asked for with keywords."""

from typing import Any

from capsjax.config.options import CorpusChoice, ModelChoice, from_keywords
from capsjax.pipeline import carry_out, plan_run
from capsjax.runs.run import Run


def train(corpus: CorpusChoice = "demo", model: ModelChoice | None = None, **options: Any) -> Run:
    """Train, test and save many seeds of a model: a name, or your own Flax module.

    The keywords are the flags of `capsjax repro`, such as `seeds=10, split="random", out="runs/a"`,
    and any setting of the architecture or recipe, such as `learning_rate=1e-3`. A run that is
    already in `out` is resumed or returned; a different one is never overwritten.
    """
    asked = from_keywords(corpus=corpus, model=model, **options)
    return carry_out(plan_run(asked), asked.out)
