"""Time and memory of `train` and `identify`, and how they grow with the classes and the audio.

With `--birdnet`, which needs onnxruntime, BirdNET's network is timed on as much audio.
Run `cargo build --release` first, and run this from the project's root on an otherwise idle machine.
"""

import argparse
import csv
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

BIRDSONG = Path("target/release/birdsong")
COPIES = 10
BIRDNET_SECONDS, BIRDNET_RATE = 3, 48_000


def run(
    threads: int, subcommand: str, *arguments: object, output: Path
) -> tuple[float, float]:
    """The seconds and the peak MiB of one run."""
    command = [str(part) for part in (BIRDSONG, subcommand, *arguments)]
    environment = {**os.environ, "RAYON_NUM_THREADS": str(threads)}
    with output.open("w") as out:
        start = time.perf_counter()
        process = subprocess.Popen(command, stdout=out, env=environment)
        _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        sys.exit(f"{subcommand} failed")
    return time.perf_counter() - start, usage.ru_maxrss / 1024


def train(name: str, folder: Path, model: Path, systems: list[str]) -> None:
    flags = [part for system in systems for part in ("--system", system)]
    seconds, peak = run(
        2, "train", folder, "-o", model, *flags, output=Path(os.devnull)
    )
    size = model.stat().st_size / 2**20
    print(
        f"{name}: train {seconds:.1f} s, {peak:.0f} MiB; model {size:.1f} MiB",
        flush=True,
    )


def identify(name: str, model: Path, folder: Path, threads: int) -> tuple[float, float]:
    """The seconds of audio, and the seconds that they took."""
    table = model.with_suffix(".csv")
    seconds, peak = run(threads, "identify", model, folder, "--csv", output=table)
    with table.open(newline="") as rows:
        ends = {row["file"]: float(row["end"]) for row in csv.DictReader(rows)}
    audio = sum(ends.values())
    print(
        f"{name}: identify {audio:.0f} s on {threads} threads at"
        f" {audio / seconds:.0f} times real time, {peak:.0f} MiB",
        flush=True,
    )
    return audio, seconds


def birdnet_seconds(network: Path, audio: float) -> float:
    """How long the network takes on one thread, without decoding or loading."""
    import numpy as np
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    session = onnxruntime.InferenceSession(network, options)
    shape = (1, BIRDNET_SECONDS * BIRDNET_RATE)
    window = {"input": np.random.default_rng(0).standard_normal(shape, np.float32)}
    session.run(None, window)
    start = time.perf_counter()
    for _ in range(round(audio / BIRDNET_SECONDS)):
        session.run(None, window)
    return time.perf_counter() - start


def multiplied(source: Path, target: Path, new_classes: bool) -> Path:
    """Links to each recording, ten times over, in its own class or in new ones."""
    for recording in source.glob("*/*"):
        for copy in range(COPIES):
            folder = target / (
                recording.parent.name + (f" {copy}" if new_classes else "")
            )
            folder.mkdir(parents=True, exist_ok=True)
            (folder / f"{copy} {recording.name}").symlink_to(recording.resolve())
    return target


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "corpus", type=Path, help="a folder that holds train/ and test/"
    )
    parser.add_argument("--system", action="append", default=[])
    parser.add_argument("--times-ten", choices=["classes", "audio"])
    parser.add_argument("--birdnet", type=Path, help="its embedding network, as ONNX")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder, model = args.corpus / "train", Path(scratch) / "model"
        name = f"ten times the {args.times_ten}" if args.times_ten else "as it is"
        if args.times_ten:
            folder = multiplied(
                folder, Path(scratch) / "train", args.times_ten == "classes"
            )
        train(name, folder, model, args.system)
        for threads in (2,) if args.times_ten else (1, 2):
            audio, seconds = identify(name, model, args.corpus / "test", threads)
            if args.birdnet and threads == 1:
                ratio = birdnet_seconds(args.birdnet, audio) / seconds
                print(f"{name}: {ratio:.2f} times as fast as BirdNET", flush=True)


if __name__ == "__main__":
    main()
