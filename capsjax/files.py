"""Where cached files live, and how any file is written whole or not at all."""

import hashlib
import json
import os
import shutil
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import platformdirs

from capsjax.errors import CapsjaxError


def cache_folder(name: str) -> Path:
    """A subfolder of the user's cache, or of `CAPSJAX_CACHE` if that is set. Not yet created."""
    root = os.environ.get("CAPSJAX_CACHE") or platformdirs.user_cache_path("capsjax")
    return Path(root).absolute() / name


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path whose content becomes that of `path` once the block has succeeded.

    A link stays a link, and a pipe or device is written to.
    """
    is_special = path.exists() and not path.is_file()
    if path.is_symlink() and not is_special:
        path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    folder = Path(tempfile.gettempdir()) if is_special else path.parent
    scratch = folder / f".{uuid.uuid4().hex}{path.suffix}"
    try:
        yield scratch
        if is_special or (path.exists() and path.stat().st_nlink > 1):
            path.write_bytes(scratch.read_bytes())
        else:
            with suppress(FileNotFoundError):
                shutil.copymode(path, scratch)
            scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def write_json(path: Path, value: Any) -> None:
    with replacing(path) as scratch:
        scratch.write_text(json.dumps(value, indent=2, allow_nan=False) + "\n", encoding="utf-8")


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise CapsjaxError(f"{path} cannot be read: {error}") from None


def file_hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def short_hash(*parts: str | bytes, digits: int = 16) -> str:
    """The start of the SHA-256 of the parts, end to end."""
    content = hashlib.sha256()
    for part in parts:
        content.update(part.encode() if isinstance(part, str) else part)
    return content.hexdigest()[:digits]
