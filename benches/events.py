#!/usr/bin/env python3
"""Measures the `transcribe` and `spot` commands on one core: speed, memory, timing and level.

Run it from the repository's root, after `cargo build --release`.
"""

import argparse
import math
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import soundfile

BIRDSONG = Path("target/release/birdsong")
# Six minutes, in whole blocks of the noise floor, so that every round is heard alike.
ROUND_SECONDS = 700 * 0.512
DATA = {"transcribe": "syllables/gy6or6", "spot": "spotting/athene_noctua"}


def run(subcommand: str, *args: str | Path) -> tuple[float, float]:
    """The command's processor time in seconds, and its peak memory in MiB."""
    with tempfile.NamedTemporaryFile("r") as usage:
        subprocess.run(
            [
                "/usr/bin/time",
                "-f",
                "%U %S %M",
                "-o",
                usage.name,
                BIRDSONG,
                subcommand,
                *args,
            ],
            env=os.environ | {"RAYON_NUM_THREADS": "1"},
            check=True,
        )
        user, system, kibibytes = map(float, usage.read().split())
    return user + system, kibibytes / 1024


def times_in_round(labels: Path, index: int) -> np.ndarray:
    """The starts and ends within one round, but for the seconds at which rounds meet."""
    times = np.loadtxt(labels, usecols=(0, 1), ndmin=2) - index * ROUND_SECONDS
    return times[(times[:, 0] > 10) & (times[:, 0] < ROUND_SECONDS - 10)]


def endure(task: str, model: Path, test: Path, work: Path, rounds: int) -> None:
    """Repeats the test recordings for six minutes, and that round for hours."""
    takes = [
        soundfile.read(path, dtype="int16") for path in sorted(test.glob("*.flac"))
    ]
    rate = takes[0][1]
    song = np.concatenate([samples for samples, own_rate in takes if own_rate == rate])
    one_round = np.resize(song, round(ROUND_SECONDS * rate))
    for count in (1, rounds):
        path = work / f"{task}-{count}.wav"
        with soundfile.SoundFile(path, "w", rate, 1, "PCM_16") as night:
            for _ in range(count):
                night.write(one_round)
        seconds, memory = run(task, model, path, "--out", work)
        path.unlink()
        speed = count * ROUND_SECONDS / seconds
        print(
            f"{task}: {count * ROUND_SECONDS / 3600:.1f} h at {speed:.0f} times real time in {memory:.1f} MiB"
        )
    first, last = (
        times_in_round(path.with_suffix(".txt"), index) for index in (0, rounds - 1)
    )
    errors = np.abs(first[:, None] - last[None]).max(axis=2).min(axis=1)
    print(
        f"{task}: the first round has {len(first)} events and the last {len(last)}; "
        f"{np.sum(errors < 1e-5)} agree to 10 µs, and the worst is {1e3 * errors.max():.1f} ms off"
    )


def quieter_error(model: Path, test: Path, work: Path, scorer: Path) -> None:
    (work / "quieter").mkdir()
    for path in test.glob("*.flac"):
        samples, rate = soundfile.read(path)
        soundfile.write(
            work / "quieter" / path.name, samples / 10 ** (12 / 20), rate, "PCM_16"
        )
    run("transcribe", model, work / "quieter", "--out", work / "quieter")
    print("transcribe: 12 dB quieter,", end=" ", flush=True)
    subprocess.run(
        [sys.executable, scorer, "syllables", test, work / "quieter"], check=True
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "shared", type=Path, help="the folder that holds data/ and score.py"
    )
    parser.add_argument(
        "--hours", type=int, default=10, help="each takes 0.3 GB in TMPDIR"
    )
    args = parser.parse_args()
    for task, name in DATA.items():
        data = args.shared / "data" / name
        with tempfile.TemporaryDirectory() as folder:
            work = Path(folder)
            model, test = work / "model", data / "test"
            training, _ = run("train", data / "train", "--task", task, "-o", model)
            length = sum(soundfile.info(path).duration for path in test.glob("*.flac"))
            speed = length / run(task, model, test, "--out", work / "test")[0]
            print(
                f"{task}: training {training:.2f} s, test files at {speed:.0f} times real time"
            )
            if task == "transcribe":
                quieter_error(model, test, work, args.shared / "score.py")
            endure(
                task, model, test, work, math.ceil(3600 * args.hours / ROUND_SECONDS)
            )


if __name__ == "__main__":
    main()
