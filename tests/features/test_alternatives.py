"""The three unsupervised alternatives to MFCCs, each against SciPy or PyWavelets."""

import librosa
import numpy as np
import pywt
from scipy import fft, linalg, signal

from capsjax.audio.waveform import Audio, resample
from capsjax.features.extraction import extract

RATE = 22_050


def windowed_frames(clip):
    samples = np.pad(resample(Audio(clip, 16_000), RATE).samples, 256)
    frames = librosa.util.frame(samples, frame_length=512, hop_length=256, axis=0)
    return frames * signal.get_window("hann", 512)


def test_lpc_is_the_cepstrum_of_the_normal_equations_solution(clips):
    frames = windowed_frames(clips[0])
    power = np.abs(np.fft.rfft(frames - 0.97 * np.roll(frames, 1, axis=1))) ** 2
    power += 1e-4 * power.mean(axis=1, keepdims=True) + 1e-10
    expected = []
    for lags in np.fft.irfft(power):
        weights = linalg.solve_toeplitz(lags[:24], lags[1:25])
        _, response = signal.freqz(1, [1, *-weights], worN=512, whole=True)
        cepstrum = np.fft.ifft(20 * np.log10(np.abs(response))).real
        expected.append([10 * np.log10(lags[0] - weights @ lags[1:25]), *cepstrum[1:40]])
    np.testing.assert_allclose(extract(clips, "lpc")[0][:, :40], expected, rtol=0, atol=0.05)


def test_dwpd_splits_the_low_half_in_octaves_and_the_high_half_evenly(clips):
    def split(values):
        return pywt.dwt(values, "db8", "periodization")

    low, high = split(windowed_frames(clips[0]))
    packets = [high]
    for _ in range(3):
        packets = [half for packet in packets for half in split(packet)]
    bands = pywt.wavedec(low, "db8", "periodization", level=4)
    coarse, detail = split(bands[0])
    bands = [*split(coarse), detail, *bands[1:], *(packets[i] for i in (4, 5, 7, 6, 2, 3, 1, 0))]
    expected = librosa.power_to_db(np.stack([np.sum(band**2, axis=1) for band in bands], axis=1))
    np.testing.assert_allclose(extract(clips, "dwpd")[0][:, :15], expected, rtol=0, atol=0.05)


def test_dwpd_bands_rise_in_frequency():
    centres = [40, 130, 260, 520, 1030, 2070, 4130, *(5512 + 689 * (np.arange(8) + 0.5))]
    tones = [np.sin(2 * np.pi * hertz * np.arange(4096) / RATE) for hertz in centres]
    strongest = [frames[:, :15].mean(axis=0).argmax() for frames in extract(tones, "dwpd", RATE)]
    assert strongest == list(range(15))


def test_dct_pools_the_squared_cosine_transform(clips):
    squares = fft.dct(windowed_frames(clips[0]), norm="ortho") ** 2
    pooled = squares @ librosa.filters.mel(sr=RATE, n_fft=1024, n_mels=40)[:, :512].T
    expected = librosa.power_to_db(pooled)
    np.testing.assert_allclose(extract(clips, "dct")[0][:, :40], expected, rtol=0, atol=0.05)
