"""Which of a corpus's clips someone else's list means: by id, or else by path."""

from collections import defaultdict
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from capsjax.data.corpus import Clip, Corpus, segment_id
from capsjax.data.layouts import ids_by_name
from capsjax.data.locations import Tail, by_tail, tail
from capsjax.data.names import listed, plain, spelling_key
from capsjax.errors import CapsjaxError


class Mention(NamedTuple):
    id: str
    path: str
    start: float | None = None
    end: float | None = None

    def __str__(self) -> str:
        return self.id or segment_id(self.path, self.start, self.end)


def match_clips(
    mentions: Collection[Mention], corpus: Corpus, where: str
) -> dict[Mention, list[str]]:
    """The ids, of dropped clips too, that each mention means. A file means all of its segments."""
    clips = (*corpus.clips, *corpus.dropped)
    ids = {clip.id for clip in clips}
    in_file: dict[Path, list[Clip]] = defaultdict(list)
    respelt: dict[str, set[str]] = defaultdict(set)
    for clip in clips:
        in_file[clip.path].append(clip)
        # The table's own `id` column, and an id such as 007 that a spreadsheet has made 7.
        respelt[spelling_key(clip.columns.get("other_id", ""))].add(clip.id)
        respelt[spelling_key(clip.id)].add(clip.id)
    index = by_tail(list(in_file))
    paths = {mention.path for mention in mentions if mention.path and mention.id not in ids}
    endings = _endings(paths, index)
    known = ids_by_name(path for path in paths if not endings[path])

    def by_path(mention: Mention, ending: Tail) -> list[str]:
        files = index.get(ending, [])
        if len(set(map(tail, files))) > 1:
            raise CapsjaxError(f"{where}: '{mention}' could be any of {listed(files)}")
        files = [file for file in files if file.name == Path(mention.path).name] or files
        span = segment_id("", mention.start, mention.end)
        found = [clip for file in files for clip in in_file[file]]
        return [c.id for c in found if not span or segment_id("", c.start, c.end) in (span, "")]

    def meant(mention: Mention) -> list[str]:
        if plain(mention.id) in ids:
            return [plain(mention.id)]
        if mention.path:
            found = by_path(mention, endings[mention.path])
            return found or list({known.get(mention.path, "")} & ids)
        alike = respelt.get(spelling_key(mention.id), set()) if mention.id else set()
        return list(alike) if len(alike) == 1 else by_path(mention, tail(mention.id))

    return {mention: meant(mention) for mention in mentions}


def _endings(paths: Collection[str], index: dict[Tail, list[Path]]) -> dict[str, Tail]:
    """The longest ending that each path shares with a file, unless another path shares more."""
    endings = {}
    longest: dict[Path, int] = defaultdict(int)
    for path in paths:
        parts = tail(path)
        ending = next((parts[n:] for n in range(len(parts)) if parts[n:] in index), ())
        endings[path] = ending
        for file in index.get(ending, []):
            longest[file] = max(longest[file], len(ending))
    return {
        path: ending if any(longest[f] == len(ending) for f in index.get(ending, [])) else ()
        for path, ending in endings.items()
    }
