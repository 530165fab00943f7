"""How far one model is ahead of others that were tested on the same clips."""

from collections.abc import Mapping

from capsjax.data.names import listed
from capsjax.errors import CapsjaxError
from capsjax.evaluation.predictions import Predictions
from capsjax.metrics.significance import cohens_d, holm, paired_test, relative_improvement


def compare_answers(by_name: Mapping[str, Predictions]) -> list[dict[str, float]]:
    """The first one's lead over each of the others, without the seeds that diverged."""
    first_name, *names = by_name
    ours, *others = (each.of_seeds(each.finite) for each in by_name.values())
    for name, other in zip(names, others, strict=True):
        tested, also = ([(clip.id, clip.label) for clip in each.clips] for each in (ours, other))
        if tested != also:
            raise CapsjaxError(
                f"{name} and {first_name} were tested on different clips or labels, such as "
                f"{listed({id for id, _ in {*tested} ^ {*also}}, 3)}."
            )
    speakers = ours.speakers
    accuracy = [paired_test(ours.right, other.right, speakers) for other in others]
    uar = [paired_test(ours.right, other.right, speakers, ours.labels) for other in others]
    plr = [paired_test(ours.unanimous[None], other.unanimous[None], speakers) for other in others]
    p, uar_p, plr_p = (holm([test.p for test in family]) for family in (accuracy, uar, plr))
    return [
        {
            "lead": accuracy[row].difference,
            "lead_low": accuracy[row].low,
            "lead_high": accuracy[row].high,
            "relative_improvement": relative_improvement(ours.right.mean(), other.right.mean()),
            "cohens_d": cohens_d(ours.right.mean(axis=1), other.right.mean(axis=1)),
            "p_holm": p[row],
            "plr_p_holm": plr_p[row],
            "uar_lead": uar[row].difference,
            "uar_lead_low": uar[row].low,
            "uar_lead_high": uar[row].high,
            "uar_p_holm": uar_p[row],
        }
        for row, other in enumerate(others)
    ]
