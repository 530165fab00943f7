"""`--out` replaces only what the same command wrote."""

import json
import os
import shutil
import threading

import pytest

from capsjax.cli import main


@pytest.fixture
def here(tiny_corpus, tiny_run, tmp_path, monkeypatch):
    shutil.copytree(tiny_corpus.parent, tmp_path / "rec")
    shutil.copytree(tiny_run.folder, tmp_path / "run")
    monkeypatch.chdir(tmp_path)
    return tmp_path


def run(command):
    main(command.split())


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


PREDICT = "predict run rec/s0_t0_sad.wav --out"


@pytest.mark.parametrize(
    "command",
    [
        "evaluate run --corpus rec/manifest.csv --out rec/manifest.csv",
        "evaluate run --out run/metrics.json",
        "evaluate run --out copy.json",
        "predict run rec --out rec/s0_t0_sad.wav",
        f"{PREDICT} rec/s1_t0_sad.wav",
        f"{PREDICT} rec/manifest.csv",
        f"{PREDICT} link.csv",
        f"{PREDICT} annotated.csv",
        f"{PREDICT} rec",
        "predict run earlier.csv --out earlier.csv",
        "inspect rec/manifest.csv --out rec/manifest.csv",
        "inspect rec/manifest.csv --out earlier.csv",
        "score run/predictions.csv --out run",
        "score run/predictions.csv --out paper",
        "compare run twin --out paper",
    ],
)
def test_other_files_are_refused_and_unharmed(command, here):
    header = "path,predicted,agreement,p_a,p_b,start,end"
    (here / "earlier.csv").write_bytes(f"{header}\r\nrec/s0_t0_sad.wav,a,1,1,0,0,1\r\n".encode())
    (here / "annotated.csv").write_bytes(f"{header},my notes\r\n".encode())
    (here / "link.csv").symlink_to("rec/manifest.csv")
    shutil.copy(here / "run/metrics.json", here / "copy.json")
    shutil.copytree(here / "run", here / "twin")
    (here / "paper").mkdir()
    for name in ("table.tex", "report.html"):
        (here / "paper" / name).write_text("mine")
    before = contents(here)
    with pytest.raises(SystemExit, match="Give --out"):
        run(command)
    assert contents(here) == before


@pytest.mark.parametrize(
    "command",
    [
        f"{PREDICT} out",
        "evaluate run --out out",
        "inspect rec/manifest.csv --out out",
        "score run/predictions.csv --out out",
    ],
)
def test_a_command_can_be_repeated(command, here):
    run(command)
    first = contents(here)
    run(command)
    assert contents(here) == first and any(path.is_relative_to(here / "out") for path in first)


def test_links_stay_links(here):
    (here / "real.json").touch(mode=0o600)
    (here / "soft.json").symlink_to("real.json")
    run("evaluate run --out soft.json")
    assert (here / "soft.json").is_symlink() and (here / "real.json").stat().st_mode % 512 == 0o600
    os.link(here / "real.json", here / "hard.json")
    run("evaluate run --classes angry sad --out hard.json")
    assert json.loads((here / "real.json").read_text())["clips"] == 24


def test_a_pipe_is_written_to(here):
    os.mkfifo(pipe := here / "pipe")
    received = []
    reader = threading.Thread(target=lambda: received.append(pipe.read_text()), daemon=True)
    reader.start()
    run(f"{PREDICT} pipe")
    reader.join(10)
    assert pipe.is_fifo() and received[0].startswith("path,predicted")
