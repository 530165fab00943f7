"""The known corpora among a folder's files, and what their names add to the user's labels."""

import filecmp
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from capsjax.audio.waveform import EXTENSIONS
from capsjax.data.corpus import Clip, Corpus
from capsjax.data.layouts import LAYOUTS
from capsjax.data.names import class_key
from capsjax.data.trees import classes_in
from capsjax.errors import CapsjaxError

Recognised = dict[str, list[Clip]]


def recognised(files: list[Path]) -> Recognised:
    """The clips of each known layout, if together they are at least half of the files."""
    found = {name: clips for name, layout in LAYOUTS.items() if (clips := list(layout(files)))}
    return found if 2 * sum(map(len, found.values())) >= len(files) else {}


def if_recognised(files: list[Path]) -> Recognised:
    """For labels that come from elsewhere, so that a layout's own may be missing."""
    with suppress(CapsjaxError):
        return recognised(files)
    return {}


def with_known_names(corpus: Corpus, found: Recognised) -> Corpus:
    """Add the ids, speakers and sentences that known file names give to the user's labels."""
    pooled = len(found) > 1
    known = {
        clip.path: _pooled(clip, name) if pooled else clip
        for name, clips in found.items()
        for clip in clips
    }
    if not known or any(clip.start or clip.end for clip in corpus.clips):
        return corpus
    pairs = {(c.label, known[c.path].label) for c in corpus.clips if c.path in known}
    # `boredom/` and `L/` only restate EmoDB's `bored`, and so keep that name.
    restated = len(pairs) == len(dict(pairs)) == len({theirs for _, theirs in pairs}) and all(
        theirs in classes_in(own) or len(own) == 1 or own.isdecimal() for own, theirs in pairs
    )
    restated &= not any(clip.votes for clip in corpus.clips)
    names = dict(pairs) if restated else {}
    own_speakers = bool(corpus.speakers)

    def joined(clip: Clip) -> Clip:
        other = known.get(clip.path, clip)
        return replace(
            clip,
            id=other.id,
            label=names.get(clip.label, clip.label),
            speaker=clip.speaker if own_speakers else other.speaker,
            sentence=clip.sentence or other.sentence,
            columns={**other.columns, **clip.columns},
        )

    layouts = f"the {' and '.join(found)} layout{'s' * pooled}"
    origins = {**corpus.origins, **({} if own_speakers else {"speakers": layouts})}
    notes = []
    if any(class_key(own) != theirs for own, theirs in pairs):
        if restated:
            origins["labels"] = layouts
        else:
            notes.append(f"Where {layouts} would give another label, {origins['labels']} won.")
    clips = once_each(map(joined, corpus.clips), lambda clip: clip.id)
    whole = restated and not pooled and all(clip.path in known for clip in corpus.clips)
    name = next(iter(found)) if whole else corpus.name
    return Corpus(name, tuple(clips), origins=origins, notes=(*corpus.notes, *notes))


def _pooled(clip: Clip, corpus: str) -> Clip:
    """EmoDB's speaker 03 is not RAVDESS's."""
    return replace(
        clip,
        speaker=f"{corpus} {clip.speaker}",
        sentence=clip.sentence and f"{corpus} {clip.sentence}",
        columns={**clip.columns, "corpus": corpus},
    )


def once_each(clips: Iterable[Clip], key: Callable[[Clip], Hashable]) -> list[Clip]:
    """One file for each key, in the best format: repackaged corpora often hold a clip twice."""
    copies = defaultdict(list)
    for clip in clips:
        copies[key(clip)].append(clip)
    chosen = []
    for group in copies.values():
        # Among equal formats the last name wins, which is RAVDESS's audio-only take.
        best = max(group, key=lambda c: (_quality(c.path), c.path.name))
        for other in group:
            same_name = other is not best and other.path.name == best.path.name
            if other.label != best.label or (same_name and _differ(best, other)):
                kind = "files" if other.label == best.label else "labels"
                raise CapsjaxError(
                    f"{best.path} and {other.path} are different {kind} for the same clip; "
                    "pass a folder that holds only one of them, or read it with --pattern"
                )
        chosen.append(best)
    return chosen


def _quality(path: Path) -> int:
    return -(*EXTENSIONS, path.suffix.lower()).index(path.suffix.lower())


def _differ(one: Clip, other: Clip) -> bool:
    try:
        return not filecmp.cmp(one.path, other.path, shallow=False)
    except OSError as error:
        raise CapsjaxError(f"{error.filename}: {error.strerror}") from None
