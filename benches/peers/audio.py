"""Times decoding and resampling to 24 kHz beside librosa.load.

Usage, from the repository root:
    cargo build --release -p birdsong-benches --bin audio
    python benches/peers/audio.py DATA/species/train
"""

import subprocess
import sys
import time
from pathlib import Path

import librosa

RATE = 24_000


def main(folder: Path) -> None:
    output = subprocess.check_output(["target/release/audio", folder], text=True)
    seconds, ours = map(float, output.split())

    files = librosa.util.find_files(folder)
    librosa.load(files[0], sr=RATE)  # The first call imports the resampler.
    start = time.perf_counter()
    samples = sum(len(librosa.load(file, sr=RATE)[0]) for file in files)
    theirs = time.perf_counter() - start
    if abs(samples / RATE - seconds) > 0.01 * seconds:
        sys.exit(f"librosa read {samples / RATE:.1f} s and birdsong {seconds:.1f} s")

    print(f"{seconds:.0f} s of audio, in milliseconds per second:")
    print(f"birdsong {1e3 * ours / seconds:.2f}, librosa {1e3 * theirs / seconds:.2f}")
    print(f"birdsong is {theirs / ours:.2f} times as fast")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
