"""A corpus from a folder: by a pattern, its own table, its class folders or a known layout."""

import filecmp
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from capsjax.data import trees
from capsjax.data.audio import EXTENSIONS, find_audio
from capsjax.data.columns import Meanings
from capsjax.data.corpus import Clip, Corpus, clip_ids
from capsjax.data.layouts import LAYOUTS
from capsjax.data.manifest import read_manifest
from capsjax.data.names import class_key, class_name, listed
from capsjax.data.patterns import Pattern, misfit_error, misfit_note, parse_pattern, with_fields
from capsjax.data.sheets import NoTable
from capsjax.errors import CapsjaxError

METADATA = ("metadata.csv", "metadata.jsonl")

Recognised = dict[str, list[Clip]]


def read_folder(
    folder: Path, columns: Meanings | None = None, pattern: Pattern | None = None
) -> Corpus:
    """Labels come from the first that has them: pattern, metadata, class folders, known names."""
    folder = folder.resolve()
    files = find_audio(folder)
    if not files:
        raise CapsjaxError(f"{folder} holds no audio files")
    tables = _metadata(folder, files)
    if columns and not tables:
        raise CapsjaxError(f"--columns is for a table, and {folder} has no {' or '.join(METADATA)}")
    if pattern and "label" in pattern.names and not columns:
        corpus = _fitting(folder, files, pattern)
    else:
        labelled = not (pattern and "label" in pattern.names)
        tabled = _from_tables(folder, files, tables, columns, labelled) if tables else None
        corpus = _with_split(tabled or _from_names(folder, files, tables))
    corpus = with_fields(corpus, pattern, folder) if pattern else corpus
    return replace(corpus, ignored=tuple(sorted({*files} - {clip.path for clip in corpus.clips})))


def _fitting(folder: Path, files: list[Path], pattern: Pattern) -> Corpus:
    misfits = {path for path in files if not pattern.fields(path, folder)}
    if len(misfits) == len(files):
        raise misfit_error(pattern, files[0], folder)
    corpus = _unlabelled(folder, [path for path in files if path not in misfits])
    return replace(
        corpus, notes=(*corpus.notes, *([misfit_note(sorted(misfits))] if misfits else []))
    )


def _unlabelled(folder: Path, files: list[Path]) -> Corpus:
    """A clip for each file, but one for a WAV and the MP3 beside it."""
    clips = _once_each((Clip("", path, "") for path in files), lambda c: c.path.with_suffix(""))
    ids = clip_ids(clip.path for clip in clips)
    twins = len(files) - len(clips)
    notes = [f"{twins:,} files lie beside a namesake in a better format, which is used instead."]
    clips = [replace(clip, id=ids[clip.path]) for clip in clips]
    return Corpus(folder.name, tuple(clips), notes=tuple(notes if twins else ()))


def _metadata(folder: Path, files: list[Path]) -> list[Path]:
    """Hugging Face's tables, in the folder or in those that lead to its audio."""
    places = {
        place for parent in {path.parent for path in files} for place in (parent, *parent.parents)
    }
    tables = (place / name for place in places if place.is_relative_to(folder) for name in METADATA)
    return sorted(table for table in tables if table.is_file())


def _from_tables(
    folder: Path, files: list[Path], tables: list[Path], columns: Meanings | None, labelled: bool
) -> Corpus | None:
    """None if the tables give no labels, as when they hold only transcripts."""
    try:
        corpus = read_manifest(folder.name, tables, columns, labelled)
    except NoTable:
        if columns or (len(tables) > 1 and any(_has_labels(table) for table in tables)):
            raise
        return None
    origins = {key: f"{origin} of {tables[0].name}" for key, origin in corpus.origins.items()}
    return _with_known_names(replace(corpus, origins=origins), _if_recognised(files))


def _has_labels(table: Path) -> bool:
    with suppress(NoTable):
        return bool(read_manifest(table.stem, [table]))
    return False


def _from_names(folder: Path, files: list[Path], tables: list[Path]) -> Corpus:
    unused = [f"{table.name} was not used: it has no path or no label." for table in tables[:1]]
    classes = _class_folders(files)
    sure = classes and trees.are_affects(set(classes.values()))
    found = _if_recognised(files) if sure else _recognised(files)
    if classes and (sure or not found or _sorted_by_class(classes, found)):
        corpus = _unlabelled(folder, files)
        clips = (replace(clip, label=class_name(classes[clip.path])) for clip in corpus.clips)
        corpus = replace(corpus, clips=tuple(clips), origins={"labels": "the folders' names"})
        corpus = _with_known_names(corpus, found)
    elif len(found) > 1:
        raise CapsjaxError(
            f"{folder} mixes the corpora {listed(found)}; "
            "pass the folder of one, or list the clips in a manifest"
        )
    elif found:
        [(name, known)] = found.items()
        origins = dict.fromkeys(("labels", "speakers"), f"the {name} layout")
        if any("split" in clip.columns for clip in known):
            origins["split"] = f"the {name} layout"
        corpus = Corpus(name, tuple(_once_each(known, lambda clip: clip.id)), origins=origins)
        if classes:
            unused.append(
                f"The folders {listed(set(classes.values()), 3)} were not taken for classes; "
                'if they are, pass --pattern "**/{label}/*".'
            )
    else:
        raise _unknown_layout(folder, files, tables)
    return replace(corpus, notes=(*corpus.notes, *unused))


def _recognised(files: list[Path]) -> Recognised:
    """The clips of each known layout, if together they are at least half of the files."""
    found = {name: clips for name, layout in LAYOUTS.items() if (clips := list(layout(files)))}
    return found if 2 * sum(map(len, found.values())) >= len(files) else {}


def _if_recognised(files: list[Path]) -> Recognised:
    """For labels that come from elsewhere, so that a layout's own may be missing."""
    with suppress(CapsjaxError):
        return _recognised(files)
    return {}


def _class_folders(files: list[Path]) -> dict[Path, str]:
    """Each file's class, if one level of folders can be classes and any other is the split."""
    below = trees.folder_levels(files)
    if len(set(map(len, below))) > 1:
        return {}
    levels = list(zip(*below, strict=True))
    meanings = [trees.meaning(set(level)) for level in levels]
    if sorted(meanings) not in (["{label}"], ["{label}", "{split}"]):
        return {}
    names = levels[meanings.index("{label}")]
    # Folders of unknown words are rather people than classes, if the files name the emotions.
    if not trees.are_affects(set(names)) and _mixes_emotions(files, names):
        return {}
    return dict(zip(files, names, strict=True))


def _mixes_emotions(files: list[Path], folders: Iterable[str]) -> bool:
    """Whether the file names give one emotion in several folders."""
    if not (text := trees.label_in_names([path.stem for path in files])):
        return False
    pattern = parse_pattern(text)
    labels = [pattern.fields(path, None).get("label") for path in files]
    return len(set(zip(labels, folders, strict=True))) > len(set(labels))


def _sorted_by_class(classes: dict[Path, str], found: Recognised) -> bool:
    """Whether folders of unknown words follow the clips' emotions, and not their speakers."""
    clips = [clip for known in found.values() for clip in known]
    folders = {(clip.label, classes[clip.path]) for clip in clips}
    voices = {(clip.speaker, classes[clip.path]) for clip in clips}
    labels, speakers = {clip.label for clip in clips}, {clip.speaker for clip in clips}
    return len(folders) == len(labels) and len(voices) > len(speakers)


def _with_known_names(corpus: Corpus, found: Recognised) -> Corpus:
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
        class_key(own) == theirs or len(own) == 1 or own.isdecimal() for own, theirs in pairs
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
    clips = _once_each(map(joined, corpus.clips), lambda clip: clip.id)
    name = corpus.name if pooled or not restated else next(iter(found))
    return Corpus(name, tuple(clips), origins=origins, notes=(*corpus.notes, *notes))


def _pooled(clip: Clip, corpus: str) -> Clip:
    """EmoDB's speaker 03 is not RAVDESS's."""
    return replace(
        clip,
        speaker=f"{corpus} {clip.speaker}",
        sentence=clip.sentence and f"{corpus} {clip.sentence}",
        columns={**clip.columns, "corpus": corpus},
    )


def _with_split(corpus: Corpus) -> Corpus:
    """Take train and test folders for the corpus's own split, unless it has another."""
    if "split" in corpus.origins:
        return corpus
    below = trees.folder_levels([clip.path for clip in corpus.clips])
    # Deeper down they are ESD's, which share their speakers and so make a poor default.
    depth = 2 if corpus.origins.get("labels") == "the folders' names" else 1
    for names in list(zip(*below, strict=False))[:depth]:
        if parts := trees.split_of(set(names)):
            clips = (
                replace(clip, columns={**clip.columns, "split": parts[name]})
                for clip, name in zip(corpus.clips, names, strict=True)
            )
            origins = {**corpus.origins, "split": f"the folders {listed(parts)}"}
            return replace(corpus, clips=tuple(clips), origins=origins)
    return corpus


def _once_each(clips: Iterable[Clip], key: Callable[[Clip], Hashable]) -> list[Clip]:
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


def _unknown_layout(folder: Path, files: list[Path], tables: list[Path]) -> CapsjaxError:
    top = {parts[0] for parts in trees.folder_levels(files) if parts}
    lines = [
        f"{folder} is neither a known corpus ({', '.join(LAYOUTS)}) nor a folder for each class."
    ]
    if len(top) > 1 and trees.meaning(top) != "{label}":
        lines.append(f"The folders {listed(top)} do not look like classes.")
    text, example = trees.likely_pattern(files, folder) or ("", files[0])
    shown = example.relative_to(folder).as_posix()
    if text and (fields := parse_pattern(text).fields(example, folder)):
        reading = ", ".join(f"{name} '{value}'" for name, value in fields.items())
        lines.append(f'Try --pattern "{text}", which reads {shown} as {reading}.')
    else:
        any_folders = "*/" * (shown.count("/") - 1)
        text = f"{any_folders}{{label}}/*" if "/" in shown else "{speaker}_{label}_*"
        lines.append(
            f'If a path such as {shown} holds the label, say where, as in --pattern "{text}".'
        )
    if tables:
        lines.append(f"If {tables[0].name} holds it, pass --columns path=NAME label=NAME.")
    lines.append("Or pass a manifest with the columns path, label and speaker.")
    return CapsjaxError("\n".join(lines))
