"""Taking charge of a run folder without harming what is in it."""

import hashlib
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import filelock

from capsjax.config.experiment import Experiment
from capsjax.errors import CapsjaxError
from capsjax.runs.config_file import read_config, write_config

RUN_FILES = (
    *("config.json", "metrics.json", "costs.json", "report.html"),
    *("split.csv", "clips.csv", "predictions.csv", "history.csv"),
)


def default_folder(config: Experiment) -> Path:
    """The same command finds its own folder again, and any other command gets another."""
    identity = hashlib.sha256(repr(sorted(config.identity().items())).encode()).hexdigest()[:8]
    name = f"{config.model}-{config.data.name}-{identity}"
    return Path("runs") / re.sub(r"[^\w-]+", "-", name).lower()


def is_begun(folder: Path) -> bool:
    return (folder / "config.json").exists()


def is_finished(folder: Path) -> bool:
    return (folder / "metrics.json").is_file()


def check_output(out: Path | None, inputs: Iterable[Path] = ()) -> None:
    """Refuse to write a result over a folder, an input, or a file that a run is made of."""
    if out is None:
        return
    if out.is_dir():
        raise CapsjaxError(f"{out} is a folder. Give --out the name of a file.")
    if out.name in RUN_FILES and is_begun(out.parent):
        raise CapsjaxError(f"{out} is part of a run. Give --out another name.")
    if out.resolve() in {path.resolve() for path in inputs}:
        raise CapsjaxError(f"{out} is also an input. Give --out another name.")


@contextmanager
def claimed(folder: Path, config: Experiment) -> Iterator[None]:
    """Hold a folder that is new, empty, or this very run's, against any other process."""
    if folder.is_file():
        raise CapsjaxError(f"{folder} is a file. Give --out a new folder.")
    visible = [path.name for path in folder.glob("[!.]*")]
    if visible and "config.json" not in visible:
        raise CapsjaxError(f"{folder} holds other files. Give --out a new or empty folder.")
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = filelock.FileLock(folder / ".lock").acquire(blocking=False)
    except filelock.Timeout:
        raise CapsjaxError(f"Another process is writing the run in {folder}.") from None
    with lock:
        if is_begun(folder):
            _require_same(folder, read_config(folder), config)
        else:
            write_config(folder, config)
        yield


def _require_same(folder: Path, saved: Experiment, wanted: Experiment) -> None:
    old, new = saved.identity(), wanted.identity()
    names = ["model"] if old["model"] != new["model"] else [name for name in new if name in old]
    changes = [f"{name}: {old[name]}, now {new[name]}" for name in names if old[name] != new[name]]
    if changes:
        heading = f"{folder} already holds a different run. Give --out another folder."
        raise CapsjaxError("\n  ".join([heading, *changes]))
