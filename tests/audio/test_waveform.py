import tracemalloc

import av
import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st

from capsjax.audio.waveform import (
    Audio,
    as_audio,
    digest,
    find_audio,
    read_audio,
    resample,
    segments,
    stream_audio,
)
from capsjax.errors import CapsjaxError


def tone(rate, seconds=0.5):
    return 0.5 * np.sin(2 * np.pi * 440 * np.arange(int(rate * seconds)) / rate)


@pytest.mark.parametrize(
    ("name", "format", "subtype", "rate", "tolerance"),
    [
        ("a.wav", "WAV", "PCM_16", 16000, 1e-4),
        ("a.wav", "WAV", "PCM_U8", 11025, 1e-2),
        ("a.WAV", "WAV", "PCM_24", 96000, 1e-6),
        ("a.wav", "WAV", "FLOAT", 44100, 1e-6),
        ("a.wav", "WAV", "DOUBLE", 44100, 1e-6),
        ("a.wav", "WAV", "ULAW", 8000, 3e-2),
        ("a.wav", "RF64", "PCM_16", 16000, 1e-4),
        ("misnamed.wav", "FLAC", "PCM_16", 16000, 1e-4),
        ("a.flac", "FLAC", "PCM_24", 48000, 1e-6),
        ("a.sph", "NIST", "PCM_16", 8000, 1e-4),
        ("a.aiff", "AIFF", "PCM_16", 22050, 1e-4),
        ("a.au", "AU", "PCM_16", 16000, 1e-4),
        ("a.caf", "CAF", "PCM_16", 16000, 1e-4),
        ("a.w64", "W64", "PCM_16", 16000, 1e-4),
        ("http: a?.wav", "WAV", "PCM_16", 16000, 1e-4),
    ],
)
def test_formats_give_the_mean_of_their_channels(tmp_path, name, format, subtype, rate, tolerance):
    stereo = tone(rate)[:, None] * [1.5, 0.5]
    soundfile.write(tmp_path / name, stereo, rate, subtype, format=format)
    audio = read_audio(tmp_path / name)
    assert (audio.sample_rate, audio.samples.dtype) == (rate, np.float32)
    np.testing.assert_allclose(audio.samples, tone(rate), atol=tolerance)


@pytest.mark.parametrize(
    ("name", "codec"),
    [
        ("a.mp3", "mp3"),
        ("a.m4a", "aac"),
        ("a.aac", "aac"),
        ("a.opus", "libopus"),
        ("a.webm", "libopus"),
    ],
)
def test_lossy_formats_keep_pitch_and_level(tmp_path, name, codec):
    with av.open(tmp_path / name, "w") as file:
        stream = file.add_stream(codec, rate=48000, layout="stereo")
        planes = np.tile(tone(48000), (2, 1)).astype(np.float32)
        frame = av.AudioFrame.from_ndarray(planes, format="fltp", layout="stereo")
        frame.sample_rate = 48000
        file.mux(stream.encode(frame) + stream.encode(None))
    audio = read_audio(tmp_path / name)
    assert np.abs(np.fft.rfft(audio.samples)).argmax() / audio.seconds == pytest.approx(440, abs=3)
    assert audio.samples.std() == pytest.approx(tone(48000).std(), rel=0.1)


def test_tags_in_another_encoding_do_not_matter(tmp_path):
    path = tmp_path / "a.wav"
    with soundfile.SoundFile(path, "w", 16000, 1) as file:
        file.artist = "Mxller"
        file.write(tone(16000))
    path.write_bytes(path.read_bytes().replace(b"Mxller", b"M\xfcller"))
    assert read_audio(path).seconds == 0.5


def test_real_speech_is_the_same_in_every_encoding(real_data):
    files = find_audio(real_data / "awkward/same-speech")
    reference = read_audio(real_data / "awkward/same-speech/reference.wav").samples
    assert len(files) == 9
    for path in files:
        samples = resample(read_audio(path), 16000).samples
        assert np.corrcoef(samples[:30000], reference[:30000])[0, 1] > 0.95, path


@pytest.mark.parametrize(
    ("write", "cause"),
    [
        (lambda path: None, "no such file"),
        (lambda path: path.mkdir(), "not a file"),
        (lambda path: path.write_bytes(b""), "empty"),
        (lambda path: path.write_text("version https://git-lfs.github.com/spec/v1\n"), "LFS"),
        (lambda path: path.write_text("<html>Not found</html>"), "not audio"),
        (lambda path: soundfile.write(path, np.zeros(0), 16000), "no samples"),
        (lambda path: soundfile.write(path, [0, np.nan], 16000, "FLOAT"), "NaN"),
        (lambda path: soundfile.write(path, np.zeros(9), 16), "sample rate"),
    ],
)
def test_a_bad_file_is_named_with_its_cause(tmp_path, write, cause):
    write(tmp_path / "bad.wav")
    with pytest.raises(CapsjaxError, match=rf"bad\.wav: .*{cause}"):
        read_audio(tmp_path / "bad.wav")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("list.wav", "ffconcat version 1.0\nfile other.wav\n"),
        ("list.m3u8", "#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\nother.wav\n#EXT-X-ENDLIST\n"),
    ],
)
def test_a_playlist_opens_nothing(write_clips, monkeypatch, name, text):
    folder = write_clips("other.wav")
    monkeypatch.chdir(folder)
    (folder / name).write_text(text)
    with pytest.raises(CapsjaxError, match="not audio"):
        read_audio(name)
    with pytest.raises(CapsjaxError, match="no such file"):
        read_audio("concat:other.wav|other.wav")


def test_a_long_file_is_refused_before_its_end_is_decoded(tmp_path):
    samples = np.append(np.zeros(100 * 8000), np.nan)
    soundfile.write(tmp_path / "a.wav", samples, 8000, "FLOAT")
    with pytest.raises(CapsjaxError, match="limit of 5 seconds"):
        read_audio(tmp_path / "a.wav", longest_seconds=5)


def test_ten_minutes_stream_as_segments_in_little_memory(tmp_path):
    soundfile.write(tmp_path / "long.wav", np.ones(600 * 16000, np.int16), 16000)
    tracemalloc.start()
    spans = [(at, part.seconds) for at, part in segments(stream_audio(tmp_path / "long.wav"), 10)]
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert spans == [(at, 10) for at in range(0, 600, 10)]
    assert peak < 600 * 16000 * 4 / 3


@given(st.lists(st.integers(1, 2500), min_size=1, max_size=6))
def test_segments_cover_the_recording_with_no_tiny_tail(lengths):
    samples = np.arange(sum(lengths), dtype=np.float32)
    pieces = [Audio(part, 1000) for part in np.split(samples, np.cumsum(lengths)[:-1])]
    parts = list(segments(pieces, 1.0))
    np.testing.assert_array_equal(np.concatenate([part.samples for _, part in parts]), samples)
    assert len(parts) == -(-len(samples) // 1000)
    for start, part in parts:
        assert start == part.samples[0].item() / 1000
        assert min(500, len(samples)) <= len(part.samples) <= 1000


@pytest.mark.parametrize(
    "array",
    [
        [0.5, -0.5, 0.0],
        np.array([16384, -16384, 0], np.int16),
        np.array([2**30, -(2**30), 0], np.int32),
        np.array([192, 64, 128], np.uint8),
        np.array([[1.0, -1.0, 0.5], [0.0, 0.0, -0.5]]),
        np.array([[1.0, 0.0], [-1.0, 0.0], [0.5, -0.5]]),
    ],
)
def test_arrays_become_mono_floats(array):
    samples = as_audio(array, np.int64(8000)).samples
    assert samples.dtype == np.float32
    assert samples.tolist() == [0.5, -0.5, 0.0]


@pytest.mark.parametrize(
    ("array", "rate", "cause"),
    [
        ([], 8000, "no samples"),
        ([np.inf], 8000, "NaN or infinite"),
        (np.zeros((32, 100)), 8000, "shape"),
        (0.5, 8000, "shape"),
        ([[0.5], [0.5, 0.5]], 8000, "unequal"),
        (np.array([1, 2], np.int64), 8000, "int64"),
        ([0.5], 16, "sample rate"),
        ([0.5], None, "sample rate"),
    ],
)
def test_bad_arrays_are_refused(array, rate, cause):
    with pytest.raises(CapsjaxError, match=cause):
        as_audio(array, rate)


def test_resampling_keeps_the_sound_and_never_empties_a_clip():
    samples = resample(as_audio(tone(44100), 44100), 16000).samples
    np.testing.assert_allclose(samples[200:-200], tone(16000)[200:-200], atol=1e-3)
    assert len(resample(as_audio([0.5], 96000), 16000).samples) == 1


def test_digest_follows_samples_and_rate():
    clips = [([0.5, 0.0], 8000), ([0.5, 0.0], 8000), ([0.0, 0.5], 8000), ([0.5, 0.0], 16000)]
    digests = [digest(as_audio(*clip)) for clip in clips]
    assert digests[0] == digests[1]
    assert len(set(digests)) == 3


def test_finding_skips_litter_and_survives_a_loop_of_links(write_clips):
    folder = write_clips("b/c.FLAC", "a.wav", "._a.wav", ".DS_Store", "__MACOSX/a.wav", "a.txt")
    (folder / "b/loop").symlink_to(folder)
    assert find_audio(folder) == [folder / "a.wav", folder / "b/c.FLAC"]
