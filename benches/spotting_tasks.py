#!/usr/bin/env python3
"""Makes development tasks for the spotter, so that its defaults are not chosen on test labels.

Each task is OUT/NAME/{train,test}, with label files. OUT/absent holds none of the calls, except
that OUT/absent/ovenbird must be left out for the task of that name. Only training folders of
DATA are read. The labels of pasted sounds are exact; those of `species` and `individuals`
recordings are model-labelled, by a level threshold.
"""

import argparse
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import soundfile
from numpy.typing import NDArray

Samples = NDArray[np.float64]
Span = tuple[float, float]

RATE = 24_000
HOP = 120
SCENE_SECONDS = 15
# The band of each species' calls in hertz, and the longest silence within one in seconds.
SPECIES = {
    "Antrostomus_noctitherus": (1200, 3500, 0.04),
    "Buteo_buteo": (1500, 3500, 0.1),
    "Corvus_corone": (900, 2200, 0.06),
    "Falco_tinnunculus": (2500, 6000, 0.03),
    "Fringilla_coelebs": (2500, 7000, 0.2),
    "Garrulus_glandarius": (1200, 5000, 0.08),
    "Melozone_crissalis": (3500, 8000, 0.04),
    "Sayornis_nigricans": (3500, 7000, 0.08),
}


@dataclass
class Take:
    """A sound and the calls in it."""

    samples: Samples
    calls: list[Span]


def read(path: Path, speed: float = 1.0) -> Samples:
    samples, rate = soundfile.read(path, always_2d=True)
    return played(samples.mean(axis=1), speed * rate / RATE)


def played(samples: Samples, speed: float) -> Samples:
    """Resamples through the spectrum, padded to lengths that transform quickly."""
    size = 1 << len(samples).bit_length()
    new_size = 256 * round(size / speed / 256)
    resampled = np.fft.irfft(np.fft.rfft(samples, size), new_size) * new_size / size
    return resampled[: len(samples) * new_size // size]


def spectrogram(samples: Samples) -> Samples:
    frames = np.lib.stride_tricks.sliding_window_view(np.pad(samples, 256), 512)[::HOP]
    return np.abs(np.fft.rfft(frames * np.hanning(512))) ** 2


def loud_spans(samples: Samples, low: int, high: int, gap: float) -> list[Span]:
    """Stretches that come within 8 dB of the loudest, out to where they fall 16 dB under it."""
    power = spectrogram(samples)[:, low * 512 // RATE : high * 512 // RATE].sum(axis=1)
    power = np.convolve(power, np.ones(3) / 3, "same")
    loud = np.flatnonzero(power > max(power.max() / 40, 3 * np.quantile(power, 0.2)))
    runs = np.split(loud, np.flatnonzero(np.diff(loud) * HOP > gap * RATE) + 1)
    return [
        (max(run[0] - 1, 0) * HOP / RATE, (run[-1] + 2) * HOP / RATE)
        for run in runs
        if len(run) > 3 and power[run].max() > power.max() / 6
    ]


def write(path: Path, samples: Samples, calls: list[Span] | None) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(
        path.with_suffix(".wav"), 0.9 * samples / np.abs(samples).max(), RATE
    )
    if calls is not None:
        rows = (f"{start:.4f}\t{end:.4f}\tcall\n" for start, end in calls)
        path.with_suffix(".txt").write_text("".join(rows))


class Studio:
    """Puts sounds at a distance, in noise and among other birds."""

    def __init__(self, birds: list[Samples]) -> None:
        self.birds = birds
        self.random = np.random.default_rng(1)

    def noise(self, length: int) -> Samples:
        size = 1 << length.bit_length()
        hz = np.fft.rfftfreq(size, 1 / RATE)
        colour = (1 + hz / 300) ** -self.random.uniform(0.3, 1)
        return np.fft.irfft(np.fft.rfft(self.random.normal(size=size)) * colour)[
            :length
        ]

    def distant(self, samples: Samples, noise: Samples, snr_db: float) -> Samples:
        """With an echo, and with its spectrogram's peak `snr_db` over the noise there."""
        decay = self.random.uniform(0.03, 0.12) * RATE
        echo = self.random.normal(size=RATE // 2) * np.exp(
            -np.arange(RATE // 2) / decay
        )
        echo *= self.random.uniform(0.1, 0.8) / np.linalg.norm(echo)
        echo[0] = 1
        size = 1 << (len(samples) + len(echo)).bit_length()
        spectrum = np.fft.rfft(samples, size) * np.fft.rfft(echo, size)
        heard = np.fft.irfft(spectrum)[: len(samples)]
        ratios = spectrogram(heard) / spectrogram(noise[:RATE]).mean(axis=0)
        return heard * float(np.sqrt(10 ** (snr_db / 10) / ratios[:, 4:].max()))

    def chorus(self, noise: Samples, count: int, loudest_db: float) -> Samples:
        mix = noise.copy()
        for index in self.random.choice(len(self.birds), count, replace=False):
            bird = np.resize(self.birds[index], len(noise))
            mix += self.distant(
                bird, noise, self.random.uniform(loudest_db - 15, loudest_db)
            )
        return mix

    def in_the_field(self, take: Take, other_birds: int) -> Take:
        noise = self.noise(max(len(take.samples), RATE))
        mix = self.chorus(noise, other_birds, 30)[: len(take.samples)]
        near = self.distant(take.samples, noise, self.random.uniform(27, 42))
        return Take(mix + near, take.calls)

    def pasted(self, calls: list[Take], other_birds: int, snr_db: Span) -> Take:
        """One bird, with its own pitch, repeating calls at its own pace."""
        noise = self.noise(SCENE_SECONDS * RATE)
        mix = self.chorus(noise, other_birds, 30)
        spans: list[Span] = []
        speed, time = self.random.uniform(0.95, 1.05), self.random.uniform(0.3, 1.5)
        while True:
            call = calls[self.random.integers(len(calls))]
            samples = played(np.pad(call.samples, (0, RATE // 3)), speed)
            first = int(time * RATE)
            if first + len(samples) > len(mix):
                return Take(mix, spans)
            level = self.random.uniform(*snr_db)
            mix[first : first + len(samples)] += self.distant(samples, noise, level)
            spans += [
                (time + start / speed, time + end / speed) for start, end in call.calls
            ]
            time = spans[-1][1] + self.random.uniform(0.5, 3)


def syllables(folder: Path, first: str, count: int, speed: float) -> Iterator[Take]:
    """Every run of `count` syllables that starts with the one labelled `first`."""
    for path in sorted(folder.glob("*.flac"))[:6]:
        samples = read(path, speed)
        rows = [
            row.split("\t") for row in path.with_suffix(".txt").read_text().splitlines()
        ]
        for row, last in zip(rows, rows[count - 1 :], strict=False):
            start, end = float(row[0]) / speed, float(last[1]) / speed
            if row[2] == first and end - start < 1.2:
                yield Take(
                    samples[int(start * RATE) : int(end * RATE)], [(0, end - start)]
                )


def clips(paths: list[Path], speed: float, band: tuple[int, int]) -> list[Take]:
    sounds = [read(path, speed) for path in paths]
    takes = [Take(sound, loud_spans(sound, *band, 0.4)) for sound in sounds]
    return [take for take in takes if len(take.calls) == 1]


def pasted_tasks(data: Path) -> Iterator[tuple[str, list[Take], list[Take], Span]]:
    """Each task's name, the calls to train on and to test on, and their range of levels."""
    for name, bird, first, count, speed, snr_db in [
        ("harsh", "G402", "b", 1, 1.0, (12, 30)),
        ("motif", "gy6or6", "f", 5, 1.0, (12, 30)),
        ("low-faint", "gy6or6", "j", 2, 0.25, (8, 15)),
    ]:
        calls = list(
            syllables(data / "syllables" / bird / "train", first, count, speed)
        )
        yield name, calls[: len(calls) // 2], calls[len(calls) // 2 :], snr_db
    hermits = clips(sorted(data.glob("songtypes/train/*/*.flac")), 1.0, (2000, 10000))
    yield "hermit", hermits[:1], hermits[:1], (9, 20)
    yield "hermits", hermits[:4], hermits[2:], (15, 35)
    ovenbirds = clips(sorted(data.glob("individuals/train/*/*.ogg")), 1.0, (2500, 9000))
    yield "ovenbird", ovenbirds[:12], ovenbirds[8:], (15, 35)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path)
    args = parser.parse_args()
    data: Path = args.data
    out: Path = args.out

    others = [
        p
        for p in sorted(data.glob("species/train/*/*"))
        if p.parent.name not in SPECIES
    ]
    birds = [read(path)[: 10 * RATE] for path in others]
    studio, far = Studio(birds[::2]), Studio(birds)
    for index, bird in enumerate(birds[1::2]):
        write(out / "absent/near" / f"near{index}", bird, None)
    for index in range(40):
        chorus = far.chorus(far.noise(10 * RATE), 1 + index % 4, 32)
        write(out / "absent/chorus" / f"chorus{index}", chorus, None)
    for path in sorted(data.glob("individuals/train/*/*.ogg")):
        write(out / "absent/ovenbird" / path.stem, read(path), None)

    for name, trained, tested, snr_db in pasted_tasks(data):
        for side, calls, count in [("train", trained, 2), ("test", tested, 6)]:
            for index in range(count):
                own = calls[index % len(calls) :: count] if name == "hermits" else calls
                take = studio.pasted(own, index % 3, snr_db)
                write(out / name / side / f"{side}{index}", take.samples, take.calls)

    for species, call in SPECIES.items():
        for index, path in enumerate(sorted(data.glob(f"species/train/{species}/*"))):
            samples = read(path)[: 20 * RATE]
            take = Take(samples, loud_spans(samples, *call))
            if index % 2 == 0:
                write(out / species / "train" / path.stem, take.samples, take.calls)
                continue
            for other_birds in (0, 1):
                heard = studio.in_the_field(take, other_birds)
                name = f"{path.stem}-{other_birds}"
                write(out / species / "test" / name, heard.samples, heard.calls)

    # Real marks: each training recording of the survey's species is tested on the other.
    for folder in sorted(data.glob("spotting/*/train")):
        recordings = sorted(folder.glob("*.flac"))
        for index, order in enumerate([recordings, recordings[::-1]]):
            for side, path in zip(["train", "test"], order, strict=True):
                target = out / f"{folder.parent.name}-{index}" / side
                target.mkdir(parents=True, exist_ok=True)
                for source in (path, path.with_suffix(".txt")):
                    shutil.copyfile(source, target / source.name)


if __name__ == "__main__":
    main()
