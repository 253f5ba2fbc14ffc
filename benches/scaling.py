"""How the cost of `train` grows with ten times the classes or the clips, on half-second whistles.

Run `cargo build --release` first, and run this from the project's root on an otherwise idle machine.
"""

import os
import tempfile
import wave
from pathlib import Path

import numpy as np
from identify import run

RATE = 24_000
# The classes and the clips of each, before and after.
GROWTHS = [((60, 3), (600, 3)), ((10, 10), (10, 100))]


def write_corpus(folder: Path, classes: int, clips: int) -> None:
    random, time = np.random.default_rng(0), np.arange(RATE // 2) / RATE
    for label in range(classes):
        (folder / str(label)).mkdir()
        pitch, depth, trill, slope = random.uniform(
            (2000, 100, 3, -3000), (7000, 1200, 30, 3000)
        )
        contour = depth * np.sin(2 * np.pi * trill * time) + slope * time
        for clip in range(clips):
            turns = np.cumsum(pitch * random.uniform(0.98, 1.02) + contour) / RATE
            whistle = np.sin(2 * np.pi * turns) * np.sin(2 * np.pi * time) ** 2
            samples = 10_000 * whistle + random.normal(0, 300, len(time))
            with wave.open(str(folder / str(label) / f"{clip}.wav"), "wb") as file:
                file.setparams((1, 2, RATE, 0, "NONE", ""))
                file.writeframes(samples.astype(np.int16).tobytes())


def main() -> None:
    for classes, clips in (size for growth in GROWTHS for size in growth):
        with tempfile.TemporaryDirectory() as scratch:
            folder, model = Path(scratch) / "train", Path(scratch) / "model"
            folder.mkdir()
            write_corpus(folder, classes, clips)
            seconds, peak = run(
                2, "train", folder, "-o", model, output=Path(os.devnull)
            )
            size = model.stat().st_size / 2**20
        print(
            f"{classes} classes of {clips}: {seconds:.1f} s, {peak:.0f} MiB;"
            f" model {size:.1f} MiB",
            flush=True,
        )


if __name__ == "__main__":
    main()
