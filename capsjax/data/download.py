"""Corpora that anyone may download: fetched once into the cache, checked and unpacked."""

import zipfile
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from rich.console import Console
from rich.progress import BarColumn, DownloadColumn, Progress, TimeRemainingColumn

from capsjax.audio.waveform import EXTENSIONS
from capsjax.errors import CapsjaxError
from capsjax.files import cache_folder, replacing
from capsjax.version import __version__

RETRIES, BACKOFF_SECONDS, LONGEST_WAIT_SECONDS = 4, 2, 60


@dataclass(frozen=True)
class Archive:
    url: str
    checksum: str
    licence: str
    citation: str


ARCHIVES = {
    "emodb": Archive(
        url="https://zenodo.org/records/7447302/files/emodb.zip",
        checksum="md5:9d21362dbc5676ef3ab4745d83ced0db",
        licence="CC BY 4.0 on its Zenodo record (the archive itself says CC0 1.0)",
        citation="Burkhardt, Paeschke, Rolfes, Sendlmeier and Weiss (2005). "
        "A database of German emotional speech. Interspeech 2005.",
    ),
    "ravdess": Archive(
        url="https://zenodo.org/records/1188976/files/Audio_Speech_Actors_01-24.zip",
        checksum="md5:bc696df654c87fed845eb13823edef8a",
        licence="CC BY-NC-SA 4.0 (no commercial use)",
        citation="Livingstone and Russo (2018). The Ryerson Audio-Visual Database of Emotional "
        "Speech and Song (RAVDESS). PLoS ONE 13(5): e0196391.",
    ),
}


def download(name: str) -> Path:
    """The folder with the corpus's audio. A damaged archive or missing clip is replaced."""
    import pooch
    import requests

    archive, folder = ARCHIVES[name], cache_folder("corpora") / name
    console = Console(stderr=True, markup=False, highlight=False)

    def fetch(url: str, file: str, _: object) -> None:
        console.print(f"Licence of {name}: {archive.licence}\nPlease cite: {archive.citation}")
        columns = (name, BarColumn(), DownloadColumn(), TimeRemainingColumn())
        with Progress(*columns, console=console, transient=True) as progress:
            _fetch(url, Path(file), progress)

    advice = f"Try again, or download and unpack {archive.url} and pass its folder as --corpus."
    try:
        file = pooch.retrieve(
            archive.url, archive.checksum, f"{name}.zip", folder, downloader=fetch
        )
        _unpack(Path(file), folder / "audio")
    except requests.HTTPError as error:
        raise CapsjaxError(f"the server refused {name} ({error}). {advice}") from error
    except requests.RequestException as error:
        raise CapsjaxError(f"the download of {name} failed or was cut off. {advice}") from error
    except ValueError as error:
        raise CapsjaxError(f"the download of {name} has the wrong checksum. {advice}") from error
    except OSError as error:
        raise CapsjaxError(f"cannot store {name} in {folder}: {error.strerror or error}") from error
    return folder / "audio"


def _fetch(url: str, file: Path, progress: Progress) -> None:
    """Pooch's own downloader takes no session, and so cannot wait as a busy server asks."""
    import requests
    from urllib3 import Retry

    retry = Retry(
        total=RETRIES,
        connect=0,
        read=0,
        status_forcelist=[429],
        backoff_factor=BACKOFF_SECONDS,
        retry_after_max=LONGEST_WAIT_SECONDS,
        raise_on_status=False,
    )
    task = progress.add_task("", total=None)
    with requests.Session() as session:
        session.headers["User-Agent"] = f"capsjax/{__version__}"
        for scheme in ("http://", "https://"):
            session.mount(scheme, requests.adapters.HTTPAdapter(max_retries=retry))
        response = session.get(url, stream=True, timeout=LONGEST_WAIT_SECONDS)
        with response, file.open("wb") as out:
            response.raise_for_status()
            progress.update(task, total=response.raw.length_remaining)
            for chunk in response.iter_content(2**16):
                progress.advance(task, out.write(chunk))


def _unpack(file: Path, folder: Path) -> None:
    """Write whichever audio files `folder` lacks. Their names say everything, so it is flat."""
    with zipfile.ZipFile(file) as archive:
        for member in archive.infolist():
            path = folder / PurePosixPath(member.filename).name
            whole = path.is_file() and path.stat().st_size == member.file_size
            if path.suffix.lower() in EXTENSIONS and not whole:
                with replacing(path) as scratch:
                    scratch.write_bytes(archive.read(member))
