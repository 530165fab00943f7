import errno
import shutil
from types import SimpleNamespace

import numpy as np
import pytest

import capsjax
from capsjax import CapsjaxError
from capsjax.runs import checkpoints, recorder


def damage(checkpoint):
    largest = max(
        (p for p in checkpoint.rglob("d/*") if p.is_file()), key=lambda p: p.stat().st_size
    )
    content = bytearray(largest.read_bytes())
    content[len(content) // 2 :] = bytes(len(content) - len(content) // 2)
    largest.write_bytes(content)


@pytest.fixture
def interrupted(tiny_corpus, tiny_options, tmp_path, monkeypatch):
    """A run that a full disk stopped at its last checkpoint, and a function to go on with it."""

    def train():
        return capsjax.train(tiny_corpus, **tiny_options, keep_every=1, out=tmp_path)

    def save(path, tree, save=checkpoints._write):
        if path.name == "epoch-00003":
            raise OSError(errno.ENOSPC, "No space left on device")
        save(path, tree)

    with monkeypatch.context() as patch:
        patch.setattr(recorder, "SECONDS_BETWEEN_SAVES", 0)
        patch.setattr(checkpoints, "_write", save)
        with pytest.raises(CapsjaxError, match=r"cannot be written.*No space left"):
            train()
    return train


@pytest.mark.parametrize("damaged", [False, True])
def test_a_stopped_run_ends_like_an_unbroken_one(damaged, interrupted, tiny_run, tmp_path, capsys):
    with pytest.raises(CapsjaxError, match="unfinished"):
        capsjax.load(tmp_path)
    if damaged:
        damage(tmp_path / "checkpoints" / "resume-00002")
    run = interrupted()
    assert f"after epoch {1 if damaged else 2}" in capsys.readouterr().err
    assert run.predictions.equals(tiny_run.predictions) and run.history.equals(tiny_run.history)
    assert not checkpoints.saved_epochs(tmp_path, "resume")


def test_arrays_are_resumed_by_name(interrupted, tiny_run, tmp_path, capsys):
    path = tmp_path / "checkpoints" / "resume-00002"
    tree = checkpoints.load(path)
    tree["state"]["learning_rat"] = tree["state"].pop("learning_rate")
    checkpoints.save(path, tree)
    assert interrupted().history.equals(tiny_run.history)
    assert "holds other arrays" in capsys.readouterr().err


@pytest.mark.parametrize("harm", [damage, lambda path: (path / "sha256.json").write_text("[")])
def test_a_damaged_checkpoint_gives_a_message(harm, tiny_run, tmp_path):
    path = tmp_path / "epoch-00004"
    checkpoints.save(path, {"variables": tiny_run.ensemble.weights.variables})
    harm(path)
    with pytest.raises(CapsjaxError, match="is damaged"):
        checkpoints.load(path)


def test_a_full_disk_gives_a_message_and_leaves_the_old_checkpoint(tmp_path, monkeypatch):
    checkpoints.save(tmp_path / "epoch-00001", {"x": np.ones(3)})
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=1000))
    with pytest.raises(CapsjaxError, match="No space left"):
        checkpoints.save(tmp_path / "epoch-00001", {"x": np.zeros(3)})
    assert checkpoints.load(tmp_path / "epoch-00001")["x"].tolist() == [1, 1, 1]
