#!/usr/bin/env python3
"""Times every subcommand with its defaults, on a small and a large input.

Run it from the repository's root, after `cargo build --release`. It prints a Markdown table of
processor seconds and peak memory.
"""

import argparse
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from itertools import cycle
from pathlib import Path

import numpy as np
import soundfile

Words = list[str | Path]
SOUNDS = {".flac", ".ogg", ".wav", ".mp3"}


def cost(birdsong: Path, words: Words) -> str:
    command = ["/usr/bin/time", "-f", "%U %S %M", birdsong, *words]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    # A batch that names a bad file and goes on has still done its work.
    if done.returncode and not done.stdout:
        raise SystemExit(done.stderr)
    user, system, kibibytes = map(float, done.stderr.splitlines()[-1].split())
    return f"{user + system:.2f} s, {kibibytes / 1024:.0f} MiB"


def sounds(folder: Path) -> list[Path]:
    return sorted(path for path in folder.rglob("*") if path.suffix in SOUNDS)


def joined_song(folder: Path, minutes: float, target: Path) -> Path:
    """A bird's recordings end to end, again and again, with their labels."""
    samples, rows, seconds = [], [], 0.0
    for path in cycle(sounds(folder)):
        take, rate = soundfile.read(path, dtype="int16")
        for row in path.with_suffix(".txt").read_text().splitlines():
            start, end, label = row.split("\t")
            rows.append(f"{float(start) + seconds}\t{float(end) + seconds}\t{label}\n")
        samples.append(take)
        seconds += len(take) / rate
        if seconds >= 60 * minutes:
            break
    target.parent.mkdir(parents=True)
    soundfile.write(target, np.concatenate(samples), rate)
    target.with_suffix(".txt").write_text("".join(rows))
    return target


def jobs(data: Path, work: Path, is_large: bool) -> Iterator[tuple[str, Words]]:
    """Each command's name and arguments. A later one may use what an earlier one wrote."""
    birds = data / ("species" if is_large else "songtypes")
    clips = data / ("individuals/test" if is_large else "songtypes/train")
    finch = data / "syllables/gy6or6"
    marked = data / ("passive/train" if is_large else "spotting/athene_noctua/train")
    song = joined_song(finch / "test", 60 if is_large else 0.1, work / "site/song.wav")
    labels, table = song.with_suffix(".txt"), work / "table.csv"
    identifier, spotter, transcriber, tune = (work / name for name in "istu")

    yield "train", [birds / "train", "-o", identifier]
    yield "identify", [identifier, birds / "test"]
    yield "evaluate", [identifier, birds / "test"]
    yield "info", [identifier]
    yield "train --task spot", [marked, "-o", spotter]
    yield "spot", [spotter, song, "--threshold=-100", "--table", table]
    yield "review", [table, "--out", work / "review"]
    yield "report", [table, "--out", work / "report"]
    yield "import", [labels, "--recordings", song.parent, "--table", work / "in.csv"]
    learned = song.parent if is_large else finch / "train"
    yield "train --task transcribe", [learned, "-o", transcriber]
    yield "transcribe", [transcriber, song, "--out", work / "transcribed"]
    yield "discover", [song if is_large else finch / "train", "--out", work / "types"]
    yield "measure", [song]
    yield "syntax", [labels]
    yield "labels", [labels]
    yield "recordings", [data / "passive" if is_large else song]
    yield "pitch", [song]
    yield "cluster", [clips]
    yield "compare", [clips] if is_large else list(sounds(clips)[:2])
    yield "note_models", [birds / "train"]
    yield "calls label", [shutil.copytree(birds / "train", work / "copy")]
    yield "train --system tune", [birds / "train", "-o", tune]
    yield "calls hear", [tune, "--out", work / "heard"]
    yield "duration_cost", [] if is_large else ["--pairs", "50:5"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--birdsong", type=Path, default="target/release/birdsong")
    args = parser.parse_args()
    print("| Command | Small | Large |\n|---|---|---|")
    with tempfile.TemporaryDirectory() as work:
        small = jobs(args.data, Path(work) / "small", False)
        large = jobs(args.data, Path(work) / "large", True)
        for (name, few), (_, many) in zip(small, large, strict=True):
            costs = (cost(args.birdsong, [*name.split(), *own]) for own in (few, many))
            print(f"| `{name}` |", " | ".join(costs), "|", flush=True)


if __name__ == "__main__":
    main()
