"""Draw the manual's pictures, by following its guides on synthetic sound.

It needs numpy, matplotlib, Pillow and soundfile, and `birdsong` and `chromium` on the path:

    python3 docs/images/draw.py SCRATCH_FOLDER [species survey repertoire pitch tutorial durations]
"""

import csv
import math
import os
import subprocess
import sys
from collections.abc import Callable, Iterable
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import soundfile
from numpy.typing import NDArray
from PIL import Image

IMAGES = Path(__file__).resolve().parent
RATE = 24_000
MAX_BYTES = 120_000

Samples = NDArray[np.float64]
Random = np.random.Generator


def note(seconds: float, contour_hz: Iterable[float], harmonics: int = 1) -> Samples:
    """A tone whose pitch passes through the contour, with its third harmonic the loudest."""
    share = np.linspace(0, 1, int(seconds * RATE))
    points = np.log(list(contour_hz))
    curve = np.polyfit(np.linspace(0, 1, len(points)), points, len(points) - 1)
    phase = np.cumsum(np.exp(np.polyval(curve, share))) * math.tau / RATE
    numbers = np.arange(1, harmonics + 1)
    weights = 1 / (1 + np.abs(numbers - 3))
    swell = np.abs(np.sin(math.pi * share)) ** 0.5
    sound: Samples = (
        swell * (weights @ np.sin(np.outer(numbers, phase))) / weights.sum()
    )
    return sound


def write(
    path: str, seconds: float, sounds: Iterable[tuple[float, Samples]], rng: Random
) -> None:
    """Save sounds, each at its time, in hiss and the rumble of wind."""
    length = int(seconds * RATE)
    wind = np.convolve(rng.normal(0, 0.002, length), 0.95 ** np.arange(80), "same")
    samples = wind + rng.normal(0, 0.002, length)
    for start, sound in sounds:
        first = int(start * RATE)
        samples[first : first + len(sound)] += sound[: length - first]
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, samples, RATE)


def in_turn(
    start: float, notes: Iterable[Samples], gap: float
) -> list[tuple[float, Samples]]:
    placed = []
    for sound in notes:
        placed.append((start, sound))
        start += len(sound) / RATE + gap
    return placed


def birdsong(arguments: str) -> None:
    print(f"$ birdsong {arguments}", flush=True)
    subprocess.run(["birdsong", *arguments.split()], check=True)


def publish(source: str | Path, name: str) -> None:
    """Copy a picture into the manual, as large as fits in MAX_BYTES."""
    picture, target = Image.open(source).convert("RGB"), IMAGES / name
    for width in range(min(picture.width, 1200), 400, -100):
        size = (width, picture.height * width // picture.width)
        small = picture.resize(size, Image.Resampling.LANCZOS)
        small.quantize(48, Image.Quantize.MAXCOVERAGE, kmeans=3).save(
            target, optimize=True
        )
        if target.stat().st_size <= MAX_BYTES:
            return


SONGS: dict[str, list[tuple[float, list[int]]]] = {
    "Triller": [(0.4, [2900, 3100, 3400]), *[(0.16, [2300, 5400])] * 2]
    + [(0.06, [8200, 5900, 4800])] * 8
    + [(0.35, [2900, 3400, 1700])],
    "Seesaw": [(0.12, [5600, 5400]), (0.18, [3700, 3600])] * 5,
    "Piper": [
        (0.35, [1900, 2700, 2500]),
        (0.3, [2600, 2000]),
        (0.5, [2100, 3000, 1900]),
    ],
}


def song(name: str, start: float, rng: Random) -> list[tuple[float, Samples]]:
    key, tempo = rng.uniform(0.95, 1.05), rng.uniform(0.9, 1.1)
    notes = (note(tempo * seconds, key * np.array(hz)) for seconds, hz in SONGS[name])
    return in_turn(start, (0.2 * sound for sound in notes), 0.04)


def species(rng: Random) -> None:
    for name in SONGS:
        for take in range(4):
            write(
                f"birds/{name}/{take}.wav", 6, song(name, rng.uniform(0.5, 3), rng), rng
            )
    write("dawn.wav", 6, song("Triller", 2.2, rng), rng)
    birdsong("train birds -o birds.model")
    birdsong("identify birds.model dawn.wav --plot decisions")
    publish("decisions/dawn.png", "identify.png")


def night(path: str, calls: int, rng: Random) -> list[tuple[float, float]]:
    """Save half a minute with calls among look-alikes, and return the times of the calls."""
    sounds, marks = [], []
    for index, slot in enumerate(rng.permutation(10)[: calls + 3]):
        start, seconds = 3 * slot + rng.uniform(0.3, 1.5), rng.uniform(0.45, 0.6)
        contour = [1500, 2300, 1900] if index < calls else rng.uniform(1400, 2800, 3)
        sound = note(seconds, rng.uniform(0.93, 1.07) * np.array(contour))
        sounds.append((start, 10 ** rng.uniform(-2.2, -1) * sound))
        if index < calls:
            marks.append((start, start + seconds))
    write(path, 30, sounds, rng)
    return marks


def answer(folder: str, truth: dict[str, list[tuple[float, float]]]) -> None:
    """Fill in the verdicts from the times at which the calls were placed."""
    sheet = Path(folder, "verdicts.csv")
    header, *rows = csv.reader(sheet.read_text().splitlines())
    for row in rows:
        middle = (
            float(row[header.index("start")]) + float(row[header.index("end")])
        ) / 2
        row[-1] = (
            "yes" if any(start < middle < end for start, end in truth[row[0]]) else "no"
        )
    sheet.write_text("".join(",".join(row) + "\n" for row in [header, *rows]))


def survey(rng: Random) -> None:
    for take in range(2):
        marks = sorted(night(f"marked/{take}.wav", 4, rng))
        Path(f"marked/{take}.txt").write_text(
            "".join(f"{a}\t{b}\towl\n" for a, b in marks)
        )
    truth = {}
    for site, rate in [("pond", 3.0), ("ridge", 1.2)]:
        for day in range(1, 6):
            for hour in range(19, 31):
                dusk_and_dawn = math.exp(-((hour - 21) ** 2) / 3) + math.exp(
                    -((hour - 28) ** 2)
                )
                calls = min(7, rng.poisson(rate * dusk_and_dawn * (0.5 + day / 5)))
                path = f"survey/{site}/2024050{day + hour // 24}_{hour % 24:02}0000.WAV"
                truth[path] = night(path, calls, rng)
    birdsong("train marked --task spot --unlabelled survey -o owl.model")
    birdsong("spot owl.model survey --threshold=-100 --table first.csv")
    birdsong("review first.csv --out round1")
    browser = "chromium --headless --no-sandbox --disable-background-networking --hide-scrollbars"
    options = "--user-data-dir=browser --window-size=1100,900 --screenshot=review.png"
    page = Path("round1/index.html").resolve().as_uri()
    subprocess.run(
        [*browser.split(), *options.split(), page], check=True, capture_output=True
    )
    publish("review.png", "review.png")
    answer("round1", truth)
    verdicts = "--verdicts round1/verdicts.csv"
    birdsong(f"train marked --task spot --unlabelled survey {verdicts} -o owl2.model")
    birdsong("spot owl2.model survey --threshold=-100 --table second.csv")
    birdsong(f"review second.csv --out round2 {verdicts}")
    answer("round2", truth)
    birdsong(
        f"report second.csv --out report {verdicts} --verdicts round2/verdicts.csv"
    )
    publish("report/activity-owl.png", "activity.png")


# Each syllable's length, contour and harmonics, and the syllables that may follow it.
FINCH: dict[str, tuple[float, list[int], int, str]] = {
    "a": (0.05, [900, 700], 8, "aab"),
    "b": (0.14, [620, 610], 12, "c"),
    "c": (0.08, [6500, 4200, 3600], 1, "dde"),
    "d": (0.11, [1100, 1700, 1200], 5, "e"),
    "e": (0.19, [1500, 900, 800], 6, "bb."),
}


def bout(start: float, rng: Random) -> list[tuple[float, Samples]]:
    notes: list[Samples] = []
    syllable = "a"
    while syllable != "." and len(notes) < 24:
        seconds, hz, harmonics, followers = FINCH[syllable]
        contour = rng.normal(1, 0.015, len(hz)) * np.array(hz)
        notes.append(0.3 * note(seconds * rng.normal(1, 0.05), contour, harmonics))
        syllable = followers[rng.integers(len(followers))]
    return in_turn(start, notes, 0.045)


def repertoire(rng: Random) -> None:
    for take in range(24):
        write(f"songs/{take:02}.wav", 5.5, bout(0.6, rng), rng)
    birdsong("discover songs --out found --plot labelled")
    birdsong("syntax found --plot syntax.png")
    publish("found/catalogue.png", "catalogue.png")
    publish("syntax.png", "syntax.png")


def pitch(rng: Random) -> None:
    write("song.wav", 2.6, song("Triller", 0.15, rng), rng)
    command = ["birdsong", "pitch", "song.wav", "--plot", "pitch.png"]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    publish("pitch.png", "pitch.png")


def tutorial(rng: Random) -> None:
    singing = np.repeat([0, 1, 0, 1, 0, 1, 0], [14, 20, 11, 18, 16, 22, 9])
    levels = rng.normal(2.0 * singing, 1)
    emitted = np.exp(-((levels[:, None] - [0, 2]) ** 2) / 2)
    transitions = np.array([[0.9, 0.1], [0.05, 0.95]])
    alpha, beta = emitted * [1, 0], np.ones_like(emitted)
    for t in range(1, len(levels)):
        alpha[t] = alpha[t - 1] @ transitions * emitted[t]
        beta[-t - 1] = transitions @ (emitted[-t] * beta[-t])
    figure, (upper, lower) = plt.subplots(
        2, figsize=(9, 3.6), sharex=True, layout="constrained"
    )
    upper.plot(levels, ".")
    upper.set(ylabel="Level", title="The bird sings in the shaded frames")
    lower.plot((alpha * beta)[:, 1] / alpha[-1].sum())
    lower.set(ylabel="Posterior of song", xlabel="Frame")
    for chart in (upper, lower):
        frames, place = range(len(levels)), chart.get_xaxis_transform()
        chart.fill_between(frames, singing, step="mid", color="0.88", transform=place)
    figure.savefig("posteriors.png")
    publish("posteriors.png", "posteriors.png")

    lengths = np.arange(1, 41)
    bell = np.exp(-((lengths - 20) ** 2) / 40) * (lengths <= 38)
    pmfs = {
        "Self-loop: 1 state": 0.05 * 0.95 ** (lengths - 1),
        "Ferguson stack: 38 states": bell / bell.sum(),
        "CSDM: 10 states": np.array(
            [math.comb(d - 1, 9) * 0.5**d for d in range(1, 41)]
        ),
    }
    figure, charts = plt.subplots(
        1, 3, figsize=(9, 2.6), sharey=True, layout="constrained"
    )
    for chart, (title, pmf) in zip(charts, pmfs.items(), strict=True):
        chart.bar(lengths, pmf, width=1)
        chart.set(title=title, xlabel="Frames")
    charts[0].set(ylabel="Probability")
    figure.savefig("pmfs.png")
    publish("pmfs.png", "pmfs.png")


def durations(_: Random) -> None:
    birdsong("duration_cost --plot durations.png")
    publish("durations.png", "durations.png")


def main() -> None:
    jobs: list[Callable[[Random], None]] = [
        species,
        survey,
        repertoire,
        pitch,
        tutorial,
        durations,
    ]
    Path(sys.argv[1]).mkdir(parents=True, exist_ok=True)
    os.chdir(sys.argv[1])
    for job in jobs:
        if job.__name__ in sys.argv[2:] or not sys.argv[2:]:
            job(np.random.default_rng(0))


if __name__ == "__main__":
    main()
