"""Training on a folder, or on sounds that are listed."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from . import _birdsong, _sound
from ._arguments import optional_whole
from ._feedback import Progress, reporting, warn_of
from ._model import Model
from ._sound import NativeSound, Path, Sound, Sounds

Mark = tuple[float, float, str]


def train(
    data: Path | Mapping[str, Sounds] | Iterable[tuple[Sound, Iterable[Mark]]],
    task: str = "identify",
    *,
    rate: int | None = None,
    background: Sounds | None = None,
    unlabelled: Sounds | None = None,
    band: tuple[float, float] | None = None,
    channel: int | None = None,
    labels: Sequence[str] = (),
    tier: str | None = None,
    systems: Sequence[str] = (),
    search: bool = False,
    simulate: float | None = None,
    progress: Progress = False,
) -> Model:
    """Train a model to "identify", "spot" or "transcribe".

    Args:
        data: A folder, as the command takes it. Or a mapping from each class to its
            sounds, which to spot are cut-out calls. Or pairs of a sound and its marks,
            each a start and an end in seconds and a label.
        task: What the model is for.
        rate: The rate of the sounds that are arrays.
        background: Sound that holds none of the classes; with a folder, a folder.
        unlabelled: Likewise, sound of the survey, which may hold the classes too.
        band: The frequencies to listen between, in hertz. Default: 200 to 11,000.
        channel: The files' channel, counted from 1. Default: the labelled one, or a mix.
        labels: In a folder's label files, those that mark a class, as "[CLASS=]LABEL".
        tier: Their TextGrid tier or table column.
        systems: To identify, the systems to fuse. Default: "patches" and "local".
        search: To identify, also try the slower systems, and keep those that help.
        simulate: To spot, the minutes of survey to simulate.
        progress: True, or a function of a stage's name, its units done and their total.
    """
    systems, is_folder = _listed(systems), _sound.is_path(data)
    learns_survey = task == "spot" or (
        task == "identify" and "local" in (systems or ["local"])
    )
    for refusal, applies in {
        "systems and search are only to identify": task != "identify"
        and (systems or search),
        "to transcribe, give pairs of a sound and its marks": task == "transcribe"
        and isinstance(data, Mapping),
        "give systems or search, not both": systems and search,
        "simulate is only to spot": task != "spot" and simulate is not None,
        "unlabelled is only to spot, or for the system local": (
            unlabelled is not None and not learns_survey
        ),
        "labels and tier are for a folder's label files": not is_folder
        and (labels or tier),
        "rate is for arrays; a file states its own": is_folder and rate is not None,
        "with a folder, background and unlabelled must be folders too": is_folder
        and not all(
            other is None or _sound.is_path(other) for other in (background, unlabelled)
        ),
    }.items():
        if applies:
            raise ValueError(refusal)
    settings = {
        "task": task,
        "band": None if band is None else tuple(band),
        "channel": optional_whole("channel", channel, 1),
        "systems": systems,
        "search": bool(search),
        "simulate": simulate,
    }
    others = {"background": background, "unlabelled": unlabelled}
    with reporting(progress) as show:
        if is_folder:
            folder = {"path": data, "labels": _listed(labels), "tier": tier, **others}
            trained, error, notes = _birdsong.train_on_folder(folder, settings, show)
        else:
            sounds = _listed_sounds(data, others, rate, channel)
            trained, error, notes = _birdsong.train_on_sounds(sounds, settings, show)
    warn_of(notes)
    if isinstance(error, BaseException):
        raise error
    return Model(trained)


def _listed(names: Sequence[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


def _listed_sounds(
    data: Any, others: dict[str, Any], rate: int | None, channel: int | None
) -> dict[str, Any]:
    classes, marked = [], []
    if isinstance(data, Mapping):
        classes = [
            (str(name), _sound.many(own, rate, str(name))) for name, own in data.items()
        ]
    else:
        marked = [
            _marked(pair, rate, f"data[{index}]") for index, pair in enumerate(data)
        ]
    for name, own in classes:
        if not own:
            raise ValueError(f"the class {name!r} has no sounds")
    aside = {
        name: [] if sounds is None else _sound.many(sounds, rate, name)
        for name, sounds in others.items()
    }
    groups = [
        *(own for _, own in classes),
        [sound for sound, _ in marked],
        *aside.values(),
    ]
    _sound.check_use([sound for group in groups for sound in group], rate, channel)
    return {"classes": classes, "marked": marked, **aside}


def _marked(pair: Any, rate: int | None, name: str) -> tuple[NativeSound, list[Mark]]:
    try:
        sound, rows = pair
        if hasattr(rows, "itertuples"):
            rows = rows[["start", "end", "label"]].itertuples(index=False)
        marks = [(float(start), float(end), str(label)) for start, end, label in rows]
    except (KeyError, TypeError, ValueError):
        raise ValueError(
            f"{name} must be a sound and its marks, each a start, an end and a label"
        ) from None
    return _sound.one(sound, rate, name), marks
