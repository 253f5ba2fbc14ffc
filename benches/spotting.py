#!/usr/bin/env python3
"""Measures spotters of cut-out calls, and what more classes cost.

clips    Cuts out each marked Boobook call, trains on it alone, and scores its survey.
classes  Times one class and all 27 of DATA/passive, in processor seconds.
many     Times the training of 250 classes: those 27, played at ten speeds.
"""

import argparse
import resource
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import fmean

import soundfile

BIRDSONG = Path("target/release/birdsong").resolve()
PADDING_SECONDS = 0.1
MOST_CLASSES = 250


def birdsong(*arguments: str | Path) -> tuple[float, str]:
    """The command's processor time, and what it said."""

    def used() -> float:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    before = used()
    command = [BIRDSONG, *arguments, "--force"]
    done = subprocess.run(command, check=True, capture_output=True, text=True)
    return used() - before, done.stderr


def marks(recording: Path) -> list[tuple[float, float, str]]:
    lines = recording.with_suffix(".txt").read_text().splitlines()
    rows = [line.split("\t") for line in lines if line and line[0] != "\\"]
    return [(float(start), float(end), label) for start, end, label in rows]


def clips(shared: Path, work: Path) -> None:
    owl, model = shared / "data/spotting/ninox_boobook", work / "model"
    for recording in sorted(owl.glob("train/*.flac")):
        samples, rate = soundfile.read(recording)
        for start, end, label in marks(recording):
            first = max(0, round((start - PADDING_SECONDS) * rate))
            clip = samples[first : round((end + PADDING_SECONDS) * rate)]
            (work / "clips" / label).mkdir(parents=True, exist_ok=True)
            soundfile.write(work / "clips" / label / "call.wav", clip, rate)
            _, said = birdsong("train", work / "clips", "--task", "spot", "-o", model)
            survey, found = [owl / "test", shared / "data/absent"], work / "found"
            flags = ["--format", "csv", "--threshold=-100"]
            birdsong("spot", model, *survey, *flags, "--out", found)
            score = [sys.executable, shared / "score.py", "survey", owl / "test", found]
            measures = subprocess.check_output([*map(str, score)], text=True).split()
            warning = "warned" if "too faint" in said else ""
            print(recording.stem[:5], f"{start:5.1f} s", *measures, warning, flush=True)


def classes(shared: Path, work: Path) -> None:
    passive, model = shared / "data/passive", work / "model"

    def cost(*flags: str) -> tuple[float, float]:
        train = birdsong("train", passive / "train", "--task=spot", "-o", model, *flags)
        spot = birdsong("spot", model, passive / "test", "--table", work / "table.csv")
        return train[0], spot[0]

    clips = sorted(passive.glob("train/*.ogg"))
    labels = sorted({label for clip in clips for *_, label in marks(clip)})
    single = [cost("--label", label) for label in labels[::9]]
    sound = sum(soundfile.info(clip).duration for clip in passive.glob("test/*.ogg"))
    for job, each, together in zip(("train", "spot"), zip(*single), cost()):
        one = fmean(each)
        print(f"{job}: {one:.1f} s, and {together / one:.1f} times that for all")
    print(f"one class runs at {sound / one:.0f} times real time")


def many(shared: Path, work: Path) -> None:
    names: set[str] = set()
    for step in range(10):
        speed = 0.6 + 0.06 * step
        for clip in sorted(shared.glob("data/passive/train/*.ogg")):
            rows = []
            for start, end, label in marks(clip):
                name = f"{label}-{step}"
                if name in names or len(names) < MOST_CLASSES:
                    names.add(name)
                    rows.append(f"{start / speed}\t{end / speed}\t{name}\n")
            if rows:
                samples, rate = soundfile.read(clip)
                copy = work / f"{clip.stem}-{step}.wav"
                soundfile.write(copy, samples, round(rate * speed))
                copy.with_suffix(".txt").write_text("".join(rows))
    seconds, said = birdsong("train", work, "--task", "spot", "-o", work / "model")
    mib = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024
    print(said.splitlines()[-1].split(": ")[-1], f"{seconds:.0f} s, {mib:.0f} MiB")


def main() -> None:
    jobs = {job.__name__: job for job in (clips, classes, many)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("job", choices=jobs)
    parser.add_argument("shared", type=Path, help="holds data/ and score.py")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as work:
        jobs[args.job](args.shared, Path(work))


if __name__ == "__main__":
    main()
