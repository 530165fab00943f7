"""Which of a corpus's clips someone else's list means: by id, or else by path."""

from collections import defaultdict
from collections.abc import Collection, Sequence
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
    by_id = _by_id({mention.id for mention in mentions} - {""}, clips)
    in_file: dict[Path, list[Clip]] = defaultdict(list)
    for clip in clips:
        in_file[clip.path].append(clip)
    index = by_tail(list(in_file))
    endings = _endings({mention.path for mention in mentions} - {""}, index)
    known = ids_by_name(path for path, ending in endings.items() if not ending)
    ids = {clip.id for clip in clips}

    def meant(mention: Mention) -> list[str]:
        files = index.get(endings[mention.path] if mention.path else tail(mention.id), [])
        named = by_id.get(mention.id)
        # Beside the path of another clip, an id is only a row's number.
        if named and (named.path in files or not (mention.path and files)):
            return [named.id]
        if len(set(map(tail, files))) > 1:
            raise CapsjaxError(f"{where}: '{mention}' could be any of {listed(files)}")
        files = [file for file in files if file.name == Path(mention.path).name] or files
        span = segment_id("", mention.start, mention.end)
        found = [clip for file in files for clip in in_file[file]]
        found = [c for c in found if not span or segment_id("", c.start, c.end) in (span, "")]
        return [clip.id for clip in found] or list({known.get(mention.path, "")} & ids)

    return {mention: meant(mention) for mention in mentions}


def _by_id(names: Collection[str], clips: Sequence[Clip]) -> dict[str, Clip]:
    """By the clips' ids, or by their table's own `id` column if that accounts for more names.

    An id such as 007 is also found when a spreadsheet has made it 7.
    """

    def found(ids: list[str]) -> dict[str, Clip]:
        index: dict[str, list[Clip]] = defaultdict(list)
        exact: dict[str, list[Clip]] = defaultdict(list)
        for id, clip in zip(ids, clips, strict=True):
            index[spelling_key(id)].append(clip)
            exact[id].append(clip)
        alike = {name: exact[plain(name)] or index[spelling_key(name)] for name in names}
        return {name: some[0] for name, some in alike.items() if len(some) == 1}

    others = [clip.columns.get("other_id", "") for clip in clips]
    return max(found([clip.id for clip in clips]), found(others), key=len)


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
