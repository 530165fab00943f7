"""What `capsjax inspect` shows. Users' names enter only as `Text`, so none is read as markup."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np
from rich import box
from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from capsjax.data.corpus import Corpus
from capsjax.data.survey import Survey

MOST_LISTED = 20


def overview(corpus: Corpus, survey: Survey) -> RenderableType:
    """Counts by class and speaker, durations and rates, then every clip that needs a look."""
    labels = {clip.id: clip.label for clip in corpus.clips}
    copies = [" = ".join(f"{id} ({labels[id]})" for id in group) for group in survey.duplicates]
    damaged = [f"{id}: {n}" for id, facts in survey.facts.items() for n in facts.notes]
    return Group(
        _heading(corpus),
        *_reading(corpus),
        _counts(corpus),
        *_audio_facts(survey),
        _findings("Repeated recordings", copies, MOST_LISTED),
        _findings("Silent clips", survey.silent, MOST_LISTED),
        _findings("Damaged files", damaged, MOST_LISTED),
        _findings("Audio files that are not part of the corpus", corpus.ignored, MOST_LISTED),
        _findings("Unreadable files", list(survey.unreadable.values())),
    )


def _text(words: str) -> Text:
    """Control characters are shown, not sent to the terminal."""
    return Text(re.sub(r"[\x00-\x1f\x7f-\x9f]", lambda match: repr(match[0])[1:-1], words))


def _heading(corpus: Corpus) -> Text:
    sentences = {clip.sentence for clip in corpus.clips if clip.sentence}
    counts = {
        "clips": len(corpus.clips),
        "classes": len(corpus.classes),
        "speakers": len(corpus.speakers),
        "sentences": len(sentences),
    }
    name = f"{corpus.name} (synthetic)" if corpus.synthetic else corpus.name
    sizes = ", ".join(f"{count:,} {what}" for what, count in counts.items() if count)
    return Text.assemble((_text(name).plain, "bold"), f": {sizes}")


def _reading(corpus: Corpus) -> list[Text]:
    """How the corpus was understood."""
    lines = [f"Classes: {', '.join(corpus.classes)}"]
    lines += [f"{what.capitalize()} from {origin}" for what, origin in corpus.origins.items()]
    if segments := [clip.path for clip in corpus.clips if clip.start or clip.end]:
        lines.append(f"Segments: {len(segments):,} of {len(set(segments)):,} recordings")
    if voted := sum(bool(clip.votes) for clip in corpus.clips):
        lines.append(f"Raters' votes: {voted:,} clips")
    if corpus.column_names:
        sizes = (
            f"{name} ({len(set(corpus.column(name)) - {''}):,})" for name in corpus.column_names
        )
        lines.append(f"Other columns, with their numbers of values: {', '.join(sizes)}")
    return [_text(line) for line in (*lines, *corpus.notes)]


def _counts(corpus: Corpus) -> Table:
    table = Table("speaker", box=box.SIMPLE_HEAD, padding=0)
    classes = corpus.classes
    for name in (*classes, "all"):
        table.add_column(_text(name), justify="right", overflow="fold")

    def add_row(name: str, counts: list[int], style: str = "") -> None:
        table.add_row(_text(name), *(f"{count:,}" for count in (*counts, sum(counts))), style=style)

    pairs = Counter((clip.speaker, clip.label) for clip in corpus.clips)
    for speaker in corpus.speakers:
        add_row(speaker, [pairs[speaker, label] for label in classes])
    if corpus.speakers and any(unknown := [pairs[None, label] for label in classes]):
        add_row("(unknown)", unknown)
    totals = Counter(clip.label for clip in corpus.clips)
    add_row("all", [totals[label] for label in classes], "bold")
    return table


def _audio_facts(survey: Survey) -> list[Text]:
    if not survey.facts:
        return []
    seconds = [facts.seconds for facts in survey.facts.values()]
    rates = Counter(facts.sample_rate for facts in survey.facts.values())
    return [
        Text(
            f"Duration: {sum(seconds) / 60:,.1f} minutes; clips of {min(seconds):.2f} to "
            f"{max(seconds):.2f} s, median {np.median(seconds):.2f} s"
        ),
        Text("Sample rates: " + ", ".join(f"{r} Hz ({n:,})" for r, n in rates.most_common())),
    ]


def _findings(title: str, items: Sequence[object], most: int | None = None) -> Text:
    shown = [_text(str(item)).plain for item in items[:most]]
    if len(shown) < len(items):
        shown.append(f"and {len(items) - len(shown):,} more")
    heading = f"{title}: {len(items):,}" if items else f"{title}: none"
    return Text("\n  ".join([heading, *shown]))
