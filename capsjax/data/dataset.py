"""A corpus that has been read, checked and split."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from capsjax.data.corpus import Corpus
from capsjax.data.splits import Split, SplitConfig, inner_folds, make_split
from capsjax.data.survey import Survey, readable, survey


@dataclass(frozen=True)
class Dataset:
    corpus: Corpus
    survey: Survey
    config: SplitConfig
    validated: bool
    """Whether each fold's validation part is used."""
    split: Split

    @cached_property
    def labels(self) -> NDArray:
        names = [clip.label for clip in self.corpus.clips]
        return np.searchsorted(self.corpus.classes, names).astype(np.int32)

    def cross_validated(self, folds: int) -> "Dataset":
        """With each fold's training side cut into so many folds, and its test side unused."""
        copies = self.survey.duplicates
        inner = inner_folds(self.corpus, self.split, self.config, folds, copies, self.validated)
        return replace(self, split=inner)

    def in_use(self) -> "Dataset":
        """Without the clips that no fold uses, unless a class would go with them."""
        used = (self.split.roles != "unused").any(axis=0)
        used |= ~np.isin(self.labels, self.labels[used])
        corpus = replace(self.corpus, clips=tuple(compress(self.corpus.clips, used)))
        return replace(self, corpus=corpus, split=Split(self.split.roles[:, used]))


def split_corpus(
    corpus: Corpus, config: SplitConfig, validated: bool, skip_unreadable: bool
) -> Dataset:
    found = survey(corpus)
    corpus = readable(corpus, found, skip_unreadable)
    split = make_split(corpus, config, found.duplicates, validated)
    return Dataset(corpus, found, config, validated, split)
