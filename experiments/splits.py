"""Splits that an experiment makes for itself."""

import hashlib
from pathlib import Path

import numpy as np

from capsjax.config.options import Options
from capsjax.data.corpus import Corpus
from capsjax.data.splits import Split, write_split


def split_file(options: Options, corpus: Corpus, roles: np.ndarray) -> str:
    """Save roles [folds, clips] beside the runs, under a name of their own."""
    name = hashlib.sha256(repr(roles.tolist()).encode()).hexdigest()[:8]
    path = Path(options.out or "runs") / f"split-{name}.csv"
    write_split(path, corpus, Split(roles))
    return str(path)
