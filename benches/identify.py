"""Time and memory of `train` and `identify`, and how they grow with the classes and the audio.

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


def identify(name: str, model: Path, folder: Path, threads: int) -> None:
    table = model.with_suffix(".csv")
    seconds, peak = run(threads, "identify", model, folder, "--csv", output=table)
    with table.open(newline="") as rows:
        best = (row for row in csv.DictReader(rows) if row["rank"] == "1")
        audio = sum(float(row["end"]) - float(row["start"]) for row in best)
    print(
        f"{name}: identify {audio:.0f} s on {threads} threads at"
        f" {audio / seconds:.0f} times real time, {peak:.0f} MiB",
        flush=True,
    )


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
            identify(name, model, args.corpus / "test", threads)


if __name__ == "__main__":
    main()
