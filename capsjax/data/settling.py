"""From labels, speakers and splits as they were typed to one word for each, with notes."""

from collections import defaultdict
from contextlib import suppress
from dataclasses import replace

from capsjax.data.cells import number
from capsjax.data.corpus import Corpus, leave_out, noted, relabel
from capsjax.data.names import (
    class_key,
    is_unknown,
    listed,
    one_spelling,
    role_names,
    speaker_key,
    spelling_key,
)
from capsjax.errors import CapsjaxError


def settled(corpus: Corpus) -> Corpus:
    """The corpus as every reader hands it on."""
    return _one_split(_one_name_a_speaker(_one_name_a_class(_labelled(corpus))))


def _labelled(corpus: Corpus) -> Corpus:
    """Leave out the clips marked `NA` and the like, and refuse ratings."""
    origin = corpus.origins.get("labels", "its labels")
    for label in corpus.classes:
        with suppress(ValueError):
            if not number(label).is_integer():
                raise CapsjaxError(
                    f"{corpus.name}: {origin} holds ratings such as {label}, and each value would "
                    "become a class of its own. capsjax predicts classes: group the ratings into a "
                    "few, such as low and high, or name another column with --columns label=NAME"
                )
    marks = set(filter(is_unknown, corpus.classes)) - ({"-"} if "+" in corpus.classes else set())
    ids = [clip.id for clip in corpus.clips if clip.label in marks]
    if len(ids) == len(corpus.clips):
        raise CapsjaxError(f"{corpus.name}: no clip has a label in {origin}")
    if not ids:
        return corpus
    marked = f" (marked {listed(marks - {''})})" if any(marks) else ""
    note = f"Left out {len(ids):,} clips that have no label{marked}: {listed(ids, 3)}."
    return noted(leave_out(corpus, ids), note)


def _one_name_a_class(corpus: Corpus) -> Corpus:
    labels = [clip.label for clip in corpus.clips]
    spelt = one_spelling(labels, class_key)
    # Joy beside happy may be meant; beside anger and angry too, corpora were pooled.
    mixed = {class_key(label) for label, name in spelt.items() if label != name}
    if mixed == {"happy"} and "joy" in spelt:
        spelt = one_spelling(labels, spelling_key)
    if all(label == name for label, name in spelt.items()):
        return corpus
    voted = {name: name for clip in corpus.clips for name in clip.votes}
    return noted(relabel(corpus, voted | spelt), *_merge_notes(spelt, "class"))


def _one_name_a_speaker(corpus: Corpus) -> Corpus:
    typed = [clip.speaker or "" for clip in corpus.clips]
    spelt = one_spelling(typed, speaker_key)
    clips = (replace(clip, speaker=spelt[clip.speaker or ""] or None) for clip in corpus.clips)
    notes = _merge_notes(spelt, "speaker")
    origins = dict(corpus.origins)
    if marks := {name for name in spelt if name and not spelt[name]}:
        count = sum(name in marks for name in typed)
        notes.append(f"{count:,} clips marked {listed(marks)} have no speaker.")
    if not any(spelt.values()):
        origins["speakers"] = "nowhere"
    return noted(replace(corpus, clips=tuple(clips), origins=origins), *notes)


def _merge_notes(spelt: dict[str, str], kind: str) -> list[str]:
    groups = defaultdict(list)
    for typed, name in spelt.items():
        groups[name].append(typed)
    merged = [" = ".join(names) for name, names in groups.items() if name and len(names) > 1]
    return [f"Each of these is one {kind}: {listed(merged)}."] if merged else []


def _one_split(corpus: Corpus) -> Corpus:
    """Call the parts of the corpus's own split train, validation and test."""
    roles = role_names(corpus.column("split"))
    notes = []
    if set(roles.values()) - {"unused"} == {"train", "validation"}:
        held = [word for word, role in roles.items() if role == "validation"]
        roles |= dict.fromkeys(held, "test")
        notes.append(f"The corpus's split has no test part, so {listed(held)} serves as one.")
    clips = (
        replace(clip, columns={**clip.columns, "split": roles[word]}) if word in roles else clip
        for clip, word in zip(corpus.clips, corpus.column("split"), strict=True)
    )
    corpus = replace(corpus, clips=tuple(clips))
    if "split" in corpus.origins and not own_split_columns(corpus):
        origins = dict(corpus.origins)
        notes.append(f"There is only one part in {origins.pop('split')}, so it gives no split.")
        corpus = replace(corpus, origins=origins)
    return noted(corpus, *notes)


def own_split_columns(corpus: Corpus) -> list[str]:
    """Which of `split` and `fold` divide the corpus, counting the clips since left out."""
    clips = (*corpus.clips, *corpus.dropped)
    values = {name: {clip.columns.get(name, "") for clip in clips} for name in ("split", "fold")}
    return [name for name, found in values.items() if len(found) > 1]
