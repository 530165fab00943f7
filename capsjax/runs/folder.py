"""Taking charge of a run folder without harming what is in it."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path

import filelock

from capsjax.config.experiment import Experiment
from capsjax.errors import CapsjaxError
from capsjax.files import short_hash
from capsjax.runs.config_file import read_config, write_config

RUNS = Path("runs")


def default_folder(experiment: Experiment, parent: Path = RUNS) -> Path:
    """The same command finds its own folder again; another, or edited code, gets another."""
    settings = short_hash(repr(sorted(experiment.settings().items())), digits=8)
    name = re.sub(r"[^\w-]+", "-", f"{experiment.model}-{experiment.data.name}"[:100]).lower()
    folders = (parent / f"{name}-{settings}{f'-{n}' * (n > 1)}" for n in count(1))
    return next(f for f in folders if not is_begun(f) or not read_config(f).differences(experiment))


def is_begun(folder: Path) -> bool:
    return (folder / "config.json").exists()


def is_finished(folder: Path) -> bool:
    return (folder / "metrics.json").is_file()


@contextmanager
def claimed(folder: Path, experiment: Experiment) -> Iterator[None]:
    """Hold a folder that is new, empty, or this very run's, against any other process."""
    if folder.is_file():
        raise CapsjaxError(f"{folder} is a file. Give --out a new folder.")
    visible = [path.name for path in folder.glob("[!.]*")]
    if visible and "config.json" not in visible:
        raise CapsjaxError(f"{folder} holds other files. Give --out a new or empty folder.")
    if is_finished(folder):  # it needs no lock, which a read-only disk could not give
        _require_same(folder, experiment)
        yield
        return
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = filelock.FileLock(folder / ".lock").acquire(blocking=False)
    except filelock.Timeout:
        raise CapsjaxError(f"Another process is writing the run in {folder}.") from None
    with lock:
        if is_begun(folder):
            _require_same(folder, experiment)
        else:
            write_config(folder, experiment)
        yield


def _require_same(folder: Path, wanted: Experiment) -> None:
    if changes := read_config(folder).differences(wanted):
        heading = f"{folder} already holds a different run. Give --out another folder."
        raise CapsjaxError("\n  ".join([heading, *changes]))
