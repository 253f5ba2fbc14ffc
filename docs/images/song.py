"""Synthesise the song in pitch.png.

From the repository root:

    python3 docs/images/song.py song.wav
    birdsong pitch song.wav --plot docs/images/pitch.png > /dev/null
"""

import math
import random
import struct
import sys
import wave
from collections.abc import Callable

RATE = 24_000
SECONDS = 3.0

# Start, length, amplitude, and the pitch at each share of the note's length.
Note = tuple[float, float, float, Callable[[float], float]]
NOTES: list[Note] = [
    (0.15, 0.45, 0.30, lambda x: 2900 + 500 * x + 70 * math.sin(40 * x)),
    (0.70, 0.16, 0.45, lambda x: 2200 * 2.4**x),
    (0.93, 0.16, 0.50, lambda x: 2400 * 2.4**x),
    *[
        (1.22 + 0.085 * beat, 0.06, 0.25 + 0.03 * beat, lambda x: 8200 - 3400 * x**0.7)
        for beat in range(8)
    ],
    (2.00, 0.40, 0.40, lambda x: 4300 + 600 * math.sin(38 * x)),
    (2.48, 0.37, 0.35, lambda x: 1700 + 1700 * math.sin(math.pi * (0.25 + 0.75 * x))),
]


def background() -> list[float]:
    """Hiss, and the rumble of wind."""
    noise = random.Random(0)
    samples, wind = [], 0.0
    for _ in range(int(SECONDS * RATE)):
        wind = 0.98 * wind + noise.gauss(0, 0.008)
        samples.append(wind + noise.gauss(0, 0.008))
    return samples


def main() -> None:
    samples = background()
    for start, length, amplitude, pitch_hz in NOTES:
        phase, count = 0.0, int(length * RATE)
        for index in range(count):
            hz = pitch_hz(index / count)
            phase += math.tau * hz / RATE
            overtone = 0.08 * math.sin(2 * phase) if 2 * hz < RATE / 2 else 0.0
            swell = amplitude * math.sin(math.pi * index / count) ** 0.6
            samples[int(start * RATE) + index] += swell * (math.sin(phase) + overtone)
    with wave.open(sys.argv[1], "wb") as file:
        file.setparams((1, 2, RATE, 0, "NONE", ""))
        file.writeframes(b"".join(struct.pack("<h", round(32767 * x)) for x in samples))


if __name__ == "__main__":
    main()
