"""Trained models, and what they find."""

from typing import NamedTuple

from numpy.typing import ArrayLike

from . import _birdsong, _sound
from ._feedback import Progress, reporting, warn_of
from ._sound import Path, Sound, Sounds
from ._table import Table


class Candidate(NamedTuple):
    """One class's place in a ranking.

    `probability` is that of its presence, whichever others are present, and `score` is
    the log odds of that. It is `accepted` above a half.
    """

    label: str
    probability: float
    accepted: bool
    score: float


class WindowScore(NamedTuple):
    """A `Candidate` for one stretch of a recording, whose times are in seconds."""

    file: str
    start: float
    end: float
    label: str
    probability: float
    accepted: bool
    score: float


class Event(NamedTuple):
    """A call or a syllable. Times are in seconds, and only a spotter measures the band."""

    file: str
    start: float
    end: float
    label: str
    score: float
    low_hz: float | None
    high_hz: float | None


class Stream:
    """Takes blocks of samples, and gives events as soon as they are certain.

    Its memory does not grow, and how the samples are cut into blocks changes nothing.
    `Model.stream` makes one.
    """

    def __init__(self, native: _birdsong.Stream) -> None:
        self._native = native

    def push(self, samples: ArrayLike) -> Table[Event]:
        """Take the next samples, and return the events that have become certain."""
        found = self._native.push(_sound.mono("samples", samples))
        return Table(Event, (("stream", *event) for event in found))

    def finish(self) -> Table[Event]:
        """End the stream, and return the remaining events."""
        return Table(Event, (("stream", *event) for event in self._native.finish()))


class Model:
    """An identifier, a spotter or a transcriber, from `train` or `load`.

    A sound is a path, an array of mono samples with `rate` beside it, or a pair of an
    array and its rate. `channel` picks one of a file's, counted from 1, and by default
    all are mixed. Methods that take `sounds` also take a folder or a list. A bad file
    among them gives a warning, and raises only if none can be used.
    """

    def __init__(self, native: _birdsong.Trained) -> None:
        self._native = native

    def __repr__(self) -> str:
        return f"<birdsong.Model to {self.task} {self.classes}>"

    @property
    def task(self) -> str:
        """What it was trained to do: "identify", "spot" or "transcribe"."""
        return self._native.task()

    @property
    def classes(self) -> list[str]:
        """Its classes or labels."""
        return self._native.classes()

    def save(self, path: Path) -> None:
        """Write a model file, which the command reads too, in place of any that is there."""
        self._native.save(path)

    def with_threshold(self, threshold: float) -> "Model":
        """A spotter that reports calls from this score up, and not from 0."""
        return Model(self._native.with_threshold(threshold))

    def with_tolerance(self, tolerance: float) -> "Model":
        """A transcriber that gives "?" to sounds beyond this many typical distances."""
        return Model(self._native.with_tolerance(tolerance))

    def identify(
        self, sound: Sound, rate: int | None = None, *, channel: int | None = None
    ) -> Table[Candidate]:
        """Every class, best first, for one clip as a whole."""
        clip = _sound.one(sound, rate)
        _sound.check_use([clip], rate, channel)
        ranking, notes = self._native.identify(clip, channel)
        warn_of(notes)
        return Table(Candidate, ranking)

    def identify_windows(
        self,
        sounds: Sounds,
        rate: int | None = None,
        *,
        window_seconds: float | None = None,
        channel: int | None = None,
        progress: Progress = False,
    ) -> Table[WindowScore]:
        """Every class, best first, in each window of recordings of any length.

        By default only a recording that is much longer than those of training is cut,
        into windows as long as they were. Each window overlaps the next by half.
        """
        each = _sound.many(sounds, rate)
        _sound.check_use(each, rate, channel)
        with reporting(progress) as show:
            windows, notes = self._native.identify_windows(
                each, channel, window_seconds, show
            )
        warn_of(notes)
        return Table(
            WindowScore,
            (
                (file, start, end, *candidate)
                for file, (start, end, ranking) in windows
                for candidate in ranking
            ),
        )

    def spot(
        self,
        sounds: Sounds,
        rate: int | None = None,
        *,
        channel: int | None = None,
        progress: Progress = False,
    ) -> Table[Event]:
        """The calls in recordings of any length."""
        return self._detect("spot", sounds, rate, channel, progress)

    def transcribe(
        self,
        sounds: Sounds,
        rate: int | None = None,
        *,
        channel: int | None = None,
        progress: Progress = False,
    ) -> Table[Event]:
        """Every syllable of some songs. A sound of no known type has the label "?"."""
        return self._detect("transcribe", sounds, rate, channel, progress)

    def stream(self, rate: int) -> Stream:
        """Start on live sound. An identifier's events are the classes that it accepts."""
        return Stream(self._native.stream(_sound.sample_rate(rate)))

    def _detect(
        self,
        task: str,
        sounds: Sounds,
        rate: int | None,
        channel: int | None,
        progress: Progress,
    ) -> Table[Event]:
        each = _sound.many(sounds, rate)
        _sound.check_use(each, rate, channel)
        with reporting(progress) as show:
            events, notes = self._native.detect(task, each, channel, show)
        warn_of(notes)
        return Table(Event, ((file, *event) for file, event in events))


def load(path: Path) -> Model:
    """Read a model file of any task."""
    return Model(_birdsong.Trained.load(path))
