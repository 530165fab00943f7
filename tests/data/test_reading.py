import tracemalloc
from pathlib import Path

import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st

from capsjax.audio.waveform import read_audio
from capsjax.data.corpus import Clip
from capsjax.data.reading import read_clips

RATE = 16000


def clips(path, *spans):
    return [Clip(str(n), path, "sad", start=start, end=end) for n, (start, end) in enumerate(spans)]


def read(path, *spans, longest=None):
    results = list(read_clips(clips(path, *spans), longest))
    assert sorted(index for index, _ in results) == list(range(len(spans)))
    return [result for _, result in sorted(results, key=lambda pair: pair[0])]


@pytest.fixture(scope="module")
def minute(tmp_path_factory):
    path = tmp_path_factory.mktemp("reading") / "minute.wav"
    soundfile.write(path, np.random.default_rng(0).uniform(-0.5, 0.5, (60 * RATE, 2)), RATE)
    return path


@given(st.lists(st.tuples(st.integers(0, 599), st.integers(1, 600)), min_size=1, max_size=8))
def test_segments_in_any_order_and_overlap_are_slices_of_the_whole(minute, tenths):
    whole = read_audio(minute).samples
    spans = [(start / 10, min(600, start + length) / 10) for start, length in tenths]
    spans += [(None, None), (None, 1.0), (59.0, None)]
    for (start, end), audio in zip(spans, read(minute, *spans), strict=True):
        expected = whole[round((start or 0) * RATE) : round((end or 60) * RATE)]
        assert audio.samples.tobytes() == expected.tobytes()


def test_each_file_is_opened_once_and_only_when_its_turn_comes(minute, write_clips, monkeypatch):
    other, opened, open = write_clips("a.wav") / "a.wav", [], Path.open
    monkeypatch.setattr(Path, "open", lambda p, *a, **k: opened.append(p) or open(p, *a, **k))
    results = read_clips(
        [*clips(minute, (50, 51)), *clips(other, (None, None)), *clips(minute, (1, 2))]
    )
    assert (next(results)[0], opened) == (2, [minute])
    assert ([index for index, _ in results], opened) == ([0, 1], [minute, other])


def test_the_limit_is_on_the_segment(minute):
    *fits, long, open_ended, whole = read(
        minute, (0.1, 5.1), (55, None), (10, 15.1), (54, None), (None, None), longest=5
    )
    assert [audio.seconds for audio in fits] == [5, 5]
    assert str(long) == f"{minute}, from 10 s to 15.1 s: longer than the limit of 5 seconds"
    assert "from 54 s to its end: longer than" in str(open_ended)
    assert str(whole) == f"{minute}: longer than the limit of 5 seconds"


def test_only_rounding_may_pass_the_end(minute, tmp_path):
    rounded, *beyond = read(minute, (59, 60.05), (59, 60.2), (59, 61), (60, 60.05), (70, None))
    assert rounded.seconds == 1
    assert all("beyond the recording's end at 60.00 s" in str(error) for error in beyond)
    soundfile.write(tmp_path / "a.wav", np.zeros(3600), 1000)
    assert read(tmp_path / "a.wav", (0, 4))[0].seconds == 3.6


@pytest.mark.parametrize(
    "span", [(-1, 2), (2, 2), (3, 2), (1, 1 + 1e-9), (np.nan, 1), (0, np.nan), (np.inf, None)]
)
def test_an_empty_span_is_refused_and_spares_the_others(minute, span):
    error, audio = read(minute, span, (0, 1))
    assert "end after it starts" in str(error)
    assert audio.seconds == 1


def test_a_file_that_is_cut_short_is_given_as_the_cause(minute, tmp_path):
    (tmp_path / "cut.wav").write_bytes(minute.read_bytes()[: 44 + 4 * 40 * RATE])
    early, last, lost = read(tmp_path / "cut.wav", (0, 1), (39, None), (45, 46))
    assert early.notes == ()
    assert "cut short" in last.notes[0]
    assert "end at 40.00 s. The file is cut short" in str(lost)


def test_a_bad_file_fails_each_of_its_segments(tmp_path):
    errors = read(tmp_path / "gone.wav", (0, 1), (1, 2))
    assert str(errors[1]) == f"{tmp_path / 'gone.wav'}, from 1 s to 2 s: no such file"


def test_twenty_minutes_of_segments_need_little_memory(tmp_path):
    soundfile.write(tmp_path / "long.wav", np.ones(1200 * RATE, np.int16), RATE)
    spans = [(None, None), *((start, start + 10) for start in range(1190, -1, -5))]
    tracemalloc.start()
    count = sum(1 for _ in read_clips(clips(tmp_path / "long.wav", *spans), 30))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert count == len(spans)
    assert peak < 1200 * RATE * 4 / 5
