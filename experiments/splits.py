"""Splits that an experiment makes for itself."""

from pathlib import Path

import numpy as np

from capsjax.config.options import Options
from capsjax.data.corpus import Corpus
from capsjax.data.splits import Split, write_split
from capsjax.files import short_hash


def split_file(options: Options, corpus: Corpus, roles: np.ndarray) -> str:
    """Save roles [folds, clips] beside the runs, under a name of their own."""
    name = short_hash(repr(roles.tolist()), digits=8)
    path = Path(options.out or "runs") / f"split-{name}.csv"
    write_split(path, corpus, Split(roles))
    return str(path)
