"""Signals beside SciPy's."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import signal
from support import RATE

from birdsong import dsp


def test_the_analytic_signal_is_scipys():
    samples = np.random.default_rng(0).normal(size=1001)
    found, expected = dsp.analytic(samples, 8000), signal.hilbert(samples)
    phase = np.unwrap(np.angle(expected))
    assert_allclose(found.values, expected, atol=1e-12)
    assert_allclose(found.envelope, abs(expected), rtol=1e-6)
    assert_allclose(found.phase, phase, atol=1e-9)
    assert_allclose(
        found.frequency_hz[1:], np.diff(phase) * 8000 / (2 * np.pi), atol=1e-2
    )


@pytest.mark.parametrize("method", [None, "peak"])
def test_the_pitch_of_a_chirp(method):
    chirp = 0.5 * signal.chirp(np.arange(RATE) / RATE, 2000, 1, 5000)
    samples = np.pad(chirp, RATE) + np.random.default_rng(0).normal(0, 0.002, 3 * RATE)
    frames = dsp.pitch(
        (samples * 2**15).astype(np.int16), RATE, method=method
    ).to_pandas()
    inside = frames[frames.time.between(1.05, 1.95)]
    assert len(inside) > 170 and inside.voiced.all()
    assert_allclose(inside.pitch_hz, 2000 + 3000 * (inside.time - 1), rtol=0.01)
    assert_allclose(inside.volume, 0.5, rtol=0.05)
    if method is None:
        assert not frames.voiced[frames.time < 0.9].any()


def test_synthesis_gives_a_sinusoid():
    samples = dsp.synthesise([1000, 1000], [0.5, 0.5], 2, 8000)
    spectrum = abs(np.fft.rfft(samples)) / 4000
    assert (len(samples), spectrum.argmax()) == (8000, 1000)
    assert spectrum[1000] == pytest.approx(0.5, rel=1e-4)
