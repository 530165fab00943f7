"""Another corpus's labels, in the words of a trained run."""

from collections.abc import Collection, Sequence

from capsjax.data.corpus import Corpus, merged_names, noted, relabel
from capsjax.data.names import class_key


def same_class(a: str, b: str) -> bool:
    """Whether two labels are spellings or synonyms of one class, as `Anger` and `angry` are."""
    return class_key(a) == class_key(b)


def as_known(corpus: Corpus, known: Sequence[str], merges: Sequence[str] = ()) -> Corpus:
    """Rename labels and votes to the `known` classes, by `merges` and then by synonyms.

    `merges` are items of `--classes`, of which a later one overrules an earlier. Other labels stay.
    """
    labels = {*corpus.classes, *(name for clip in corpus.clips for name in clip.votes)}
    items = [merged_names(item, {*labels, *known}) for item in merges]
    into = {name: first for first, *rest in items for name in rest}

    def among(names: Collection[str], label: str) -> str:
        synonyms = (name for name in names if same_class(name, label))
        return label if label in names or label in known else next(synonyms, label)

    def renamed(label: str) -> str:
        for _ in into:  # a merge may lead to a class that was itself merged
            label = into.get(among(into, label), label)
            if label in known:
                break
        return among(known, label)

    names = {label: renamed(label) for label in labels}
    notes = (f"'{old}' counts as '{names[old]}'." for old in corpus.classes if names[old] != old)
    return noted(relabel(corpus, names), *notes)
