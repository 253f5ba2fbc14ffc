"""Pitch tracking, the analytic signal and synthesis."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _birdsong
from ._arguments import Floats, Singles, optional_whole, shaped, singles
from ._feedback import Progress, reporting
from ._sound import mono, sample_rate

if TYPE_CHECKING:
    import pandas

__all__ = ["AnalyticSignal", "Tracks", "analytic", "pitch", "synthesise"]


@dataclass(frozen=True, eq=False)
class Tracks:
    """A value of each kind for every frame. All are finite.

    Attributes:
        frame_rate: Frames per second.
        pitch_hz: The best estimate, which lies within the band even in silence.
        volume: The amplitude in the band, without the noise.
        cost: The doubt in the pitch, from 0 to 1.
        snr_db: The level above the noise floor, around the strongest sound.
        spread_hz: The standard deviation of the spectrum.
        volume_db: The volume under its running maximum, from -60 to 0.
    """

    frame_rate: float
    pitch_hz: Singles
    volume: Singles
    cost: Singles
    snr_db: Singles
    spread_hz: Singles
    volume_db: Singles

    @property
    def time(self) -> Floats:
        """The centre of each frame, in seconds."""
        return np.arange(len(self.pitch_hz), dtype=np.float64) / self.frame_rate

    @property
    def voiced(self) -> NDArray[np.bool_]:
        """Whether each frame has a pitch to trust."""
        return self.cost < _birdsong.VOICED_COST

    def to_pandas(self) -> "pandas.DataFrame":
        """A row for each frame."""
        import pandas

        tracks = {name: own for name, own in vars(self).items() if name != "frame_rate"}
        return pandas.DataFrame({"time": self.time, **tracks, "voiced": self.voiced})


@dataclass(frozen=True, eq=False)
class AnalyticSignal:
    """A signal without its negative frequencies.

    Attributes:
        values: The samples as real parts, and their Hilbert transform as imaginary parts.
        envelope: The amplitude at each sample.
        phase: The unwrapped phase, in radians.
        frequency_hz: The step in phase into each sample. The first repeats the second.
    """

    values: NDArray[np.complex128]
    envelope: Singles
    phase: Floats
    frequency_hz: Singles


def pitch(
    samples: ArrayLike,
    rate: int,
    *,
    method: str | None = None,
    band: tuple[float, float] | None = None,
    hop: int | None = None,
    window_seconds: float | None = None,
    speech: bool = False,
    progress: Progress = False,
) -> Tracks:
    """Track the pitch of mono samples, by default about 200 times a second.

    Args:
        samples: The sound.
        rate: Its samples per second.
        method: "harmonic-als", the default, or another method of `birdsong pitch`.
        band: Where the pitch is sought, in hertz. Default: 200 to 11,000.
        hop: The samples from one frame to the next.
        window_seconds: The sound behind each estimate: three periods or more.
        speech: Whether the defaults are for a human voice, and not for birds.
        progress: As in `birdsong.train`.
    """
    options = {
        "speech": bool(speech),
        "method": method,
        "band": None if band is None else tuple(band),
        "hop": optional_whole("hop", hop, 1),
        "window_seconds": window_seconds,
    }
    sound, rate = mono("samples", samples), sample_rate(rate)
    with reporting(progress) as show:
        frame_rate, tracks = _birdsong.pitch(sound, rate, options, show)
    return Tracks(frame_rate, *tracks)


def analytic(samples: ArrayLike, rate: int = 1) -> AnalyticSignal:
    """The analytic signal, by FFT. As in SciPy's `hilbert`, it is taken to be periodic."""
    return AnalyticSignal(
        *_birdsong.analytic(shaped("samples", samples, None), sample_rate(rate))
    )


def synthesise(
    pitch_hz: ArrayLike, volume: ArrayLike, frame_rate: float, rate: int
) -> Singles:
    """A sinusoid that follows a pitch track, with a volume track as its amplitude.

    Frame k lies at k / `frame_rate` seconds, and the tracks are interpolated linearly.
    """
    tracks = singles("pitch_hz", pitch_hz), singles("volume", volume)
    return _birdsong.synthesise(*tracks, frame_rate, sample_rate(rate))
