import json
import os
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from capsjax.cli import main
from capsjax.console import note
from capsjax.data.sources import open_corpus


def failure(*args):
    with pytest.raises(SystemExit) as stopped:
        main([str(arg) for arg in args])
    assert len(stopped.value.code) < 500
    return stopped.value.code


def test_help_imports_neither_jax_nor_flax():
    command = [sys.executable, "-X", "importtime", "-m", "capsjax", "repro", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "--split-seed" in result.stdout and "tyro" in imported and not {"jax", "flax"} & imported


def test_the_summary_names_corpus_split_and_overlap(tiny_run, tiny_corpus, capsys):
    flags = "--seeds 2 --folds 2 --epochs 4 --keep-every 2 --set batch_size=4 window=32 width=16"
    main(["repro", "--corpus", str(tiny_corpus), "--out", str(tiny_run.folder), *flags.split()])
    printed = capsys.readouterr().out
    for text in (
        "speaker, 2 folds",
        "9 train, 9 validation, 18 test",
        "0 of 4 test speakers",
        "angry, happy, sad",
        "speakers from the column",
        "Device: cpu",
    ):
        assert text in printed
    assert f"{100 * tiny_run.metrics['accuracy']['mean']:.2f} ±" in printed and "PCLR" in printed


def test_mistakes_get_a_short_message(tiny_run, tiny_corpus, tmp_path):
    corpus = shutil.copytree(tiny_corpus.parent, tmp_path / "corpus")
    (corpus / "s0_t0_sad.wav").write_text("not audio")
    assert "nowhere" in failure("repro", "--corpus", tmp_path / "nowhere")
    assert "'resnet'" in failure("repro", "--model", "resnet")
    assert "s0_t0_sad.wav" in failure("repro", "--corpus", corpus / tiny_corpus.name)
    assert "nowhere" in failure("evaluate", tmp_path / "nowhere")
    assert "not a run" in failure("predict", corpus, corpus)
    assert "nothing.wav" in failure("predict", tiny_run.folder, tmp_path / "nothing.wav")
    own_file = tiny_run.folder / "predictions.csv"
    assert "part of a run" in failure("predict", tiny_run.folder, corpus, "--out", own_file)
    assert "also an input" in failure("predict", tiny_run.folder, tiny_corpus, "--out", tiny_corpus)

    assert "s0_t0_sad.wav" in failure(
        "predict", tiny_run.folder, corpus, "--out", tmp_path / "a.csv"
    )
    assert len(pd.read_csv(tmp_path / "a.csv")) == 35


def test_evaluate_and_inspect(tiny_run, tiny_corpus, tmp_path, capsys):
    main(["evaluate", str(tiny_run.folder), "--out", str(tmp_path / "scores.json")])
    assert json.loads((tmp_path / "scores.json").read_text())["uar"] == tiny_run.metrics["uar"]
    main(["inspect", str(tiny_corpus)])
    assert "angry" in capsys.readouterr().out


def test_a_moved_run_predicts_in_a_new_process_with_no_cache(tiny_run, tiny_corpus, tmp_path):
    shutil.copytree(tiny_run.folder, tmp_path / "moved")
    saved = tiny_run.predictions.query("fold == 1 and seed == 1")
    names = [f"{id}.wav" for id in saved["id"]]
    for name in names:
        shutil.copy(tiny_corpus.parent / name, tmp_path)
    flags = ["--fold", "1", "--seed", "1", "--uncalibrated", "--out", "out.csv"]
    env = os.environ | {
        "CAPSJAX_CACHE": str(tmp_path / "empty"),
        "PYTHONPATH": os.pathsep.join(sys.path),
    }
    command = [sys.executable, "-m", "capsjax", "predict", "moved", *names, *flags]
    subprocess.run(command, cwd=tmp_path, env=env, check=True)
    again = pd.read_csv(tmp_path / "out.csv")
    np.testing.assert_allclose(again.filter(regex="^p_"), saved.filter(regex="^p_"), atol=1e-6)


def test_notes_keep_a_path_as_it_is(capsys):
    note("runs/:smile:/[b]x")
    assert capsys.readouterr().err == "runs/:smile:/[b]x\n"


def test_inspect_writes_a_manifest_that_reads_back(tiny_corpus, tmp_path):
    flags = ["--pattern", "{speaker}_{take}_{label}", "--out", str(tmp_path / "read.csv")]
    folder = shutil.copytree(tiny_corpus.parent, tmp_path / "c", ignore=lambda *_: ["manifest.csv"])
    main(["inspect", str(folder), *flags])
    table = pd.read_csv(tmp_path / "read.csv")
    assert [*table] == ["id", "path", "label", "speaker", "start", "end", "take"]
    assert open_corpus(tmp_path / "read.csv").speakers == ("s0", "s1", "s2", "s3")


@pytest.mark.slow
def test_a_damaged_entry_among_the_compiled_programs_heals(tmp_path):
    script = "import jax, capsjax.compile_cache as c; c.keep_compiled_programs(); jax.jit(abs)(1.0)"
    env = {name: value for name, value in os.environ.items() if "COMPILATION" not in name}

    def complaints():
        options = {"env": env | {"CAPSJAX_CACHE": str(tmp_path)}, "capture_output": True}
        return subprocess.run([sys.executable, "-c", script], check=True, **options).stderr

    complaints()
    (entry,) = tmp_path.glob("compiled/*")
    entry.write_bytes(b"cut")
    assert not complaints() and entry.stat().st_size > 100
