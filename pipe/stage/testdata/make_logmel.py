"""Writes logmel.json, librosa's log-mel features of the signal in logmel_test.go.

usage: python make_logmel.py > logmel.json
"""

import json

import librosa
import numpy as np


def features(rate: int, bands: int, fft_size: int, min_hz: float, max_hz: float) -> dict[str, object]:
    window, hop = rate // 40, rate // 100
    n = np.arange(rate // 16)
    wave = 0.5 * np.sin(0.05 * n + 0.0007 * n * n) + 0.01 * (n * n * 7919 % 101 - 50) / 50
    # librosa centres the window within the FFT's frame; the padding lines it up with the first sample.
    wave = np.pad(wave, (fft_size - window) // 2)
    power = librosa.feature.melspectrogram(
        y=wave, sr=rate, n_fft=fft_size, win_length=window, hop_length=hop, center=False,
        n_mels=bands, fmin=min_hz, fmax=max_hz, htk=True, norm=None,
    )  # fmt: skip
    values = np.log(np.maximum(power, 1e-10)).T.round(5).ravel().tolist()
    return {"Rate": rate, "Bands": bands, "FFTSize": fft_size, "MinHz": min_hz, "MaxHz": max_hz, "Values": values}


print(json.dumps([features(16000, 80, 512, 0, 8000), features(8000, 23, 200, 60, 3800)]))
