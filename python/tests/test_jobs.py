"""The jobs on sounds whose calls are known, and the command."""

import csv
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from support import CALLS, RATE, song

import birdsong


def command(*arguments):
    program = Path(sys.executable).with_name("birdsong")
    return subprocess.run(
        [program, *arguments], capture_output=True, text=True, check=False
    )


def clips(label, seeds):
    return [song([label] * 3, seed)[0] for seed in seeds]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    root = tmp_path_factory.mktemp("birds")
    for label in CALLS:
        (root / label).mkdir()
        for index, clip in enumerate(clips(label, range(3))):
            birdsong.write_wav(root / label / f"{index}.wav", clip, RATE)
    return root


@pytest.fixture(scope="module")
def identifier(folder):
    return birdsong.train(folder, systems=["gmm"])


def assert_finds(events, marks):
    assert [event.label for event in events] == [label for _, _, label in marks]
    assert_allclose(
        [(event.start, event.end) for event in events],
        [mark[:2] for mark in marks],
        atol=0.04,
    )


def test_identify_paths_and_arrays(identifier, tmp_path):
    assert (identifier.task, identifier.classes) == ("identify", sorted(CALLS))
    for label in CALLS:
        [clip] = clips(label, [9])
        birdsong.write_wav(tmp_path / "clip.wav", clip, RATE)
        from_file = identifier.identify(tmp_path / "clip.wav")
        assert (
            from_file[0].label
            == identifier.identify(clip.tolist(), RATE)[0].label
            == label
        )
        assert (
            identifier.identify(birdsong.read_audio(tmp_path / "clip.wav")) == from_file
        )
    with pytest.raises(ValueError, match="trained to identify cannot spot"):
        identifier.spot(clip, RATE)


def test_an_identifier_from_arrays():
    stages = set()
    data = {label: clips(label, range(2)) for label in ("rise", "arch")}
    model = birdsong.train(
        data,
        rate=RATE,
        systems="gmm",
        progress=lambda stage, done, total: stages.add(stage),
    )
    assert [
        model.identify(clips(label, [9])[0], RATE)[0].label for label in data
    ] == list(data)
    assert stages


def test_windows_follow_a_long_recording(identifier):
    samples, _ = song(["rise"] * 12 + ["fall"] * 12, 5)
    windows = identifier.identify_windows(samples, RATE, window_seconds=2).to_pandas()
    best = windows.groupby("start").first().label
    assert set(best[:4]) == {"rise"} and set(best[best.index > 8]) == {"fall"}


def test_a_bad_file_in_a_batch_is_a_warning(identifier, folder, tmp_path):
    (tmp_path / "text.wav").write_text("no sound")
    with pytest.warns(birdsong.BirdsongWarning, match="left out: .*text.wav"):
        windows = identifier.identify_windows([tmp_path / "text.wav", folder / "rise"])
    assert len({window.file for window in windows}) == 3
    with pytest.raises(ValueError, match="text.wav"):
        identifier.identify_windows(tmp_path)


def test_a_model_is_saved_for_python_and_the_command(identifier, folder, tmp_path):
    clip, path = folder / "fall" / "0.wav", tmp_path / "birds.model"
    identifier.save(path)
    for again in (birdsong.load(path), pickle.loads(pickle.dumps(identifier))):
        assert again.identify(clip) == identifier.identify(clip)
    done = command("identify", path, clip, "--csv")
    assert done.returncode == 0, done.stderr
    best = next(csv.DictReader(done.stdout.splitlines()))
    assert best["label"] == "fall"
    assert (
        command("identify", path, tmp_path / "gone.wav").returncode,
        command("guess").returncode,
    ) == (1, 2)


def test_transcribe_whole_and_as_a_stream():
    songs = [
        song(["rise", "fall", "arch", "fall"] * 3, seed, gap=0.1) for seed in range(3)
    ]
    frames = [
        (samples, pd.DataFrame(marks, columns=["start", "end", "label"]))
        for samples, marks in songs
    ]
    model = birdsong.train(frames, "transcribe", rate=RATE).with_tolerance(np.inf)
    samples, marks = song(["rise", "fall", "arch", "fall"], 9, gap=0.1)
    events = model.transcribe(samples, RATE)
    assert_finds(events, marks)

    stream = model.stream(RATE)
    streamed = [
        event for block in np.array_split(samples, 17) for event in stream.push(block)
    ]
    assert [event[1:] for event in streamed + stream.finish()] == [
        event[1:] for event in events
    ]
    with pytest.raises(ValueError, match="ended"):
        stream.push(samples)


def test_spot_after_training_on_a_cut_out_call():
    clip, _ = song(["rise"], 0, gap=0.3)
    model = birdsong.train({"rise": [clip]}, "spot", rate=RATE, simulate=4)
    samples, marks = song(["rise", "fall", "rise"], 9, gap=1.5)
    assert_finds(model.spot(samples, RATE), marks[::2])
    noise = np.random.default_rng(1).normal(0, 0.01, RATE)
    with pytest.warns(UserWarning, match="too faint"):
        birdsong.train({"rise": [clip, noise]}, "spot", rate=RATE, simulate=2)


def test_spot_after_training_on_label_files(tmp_path):
    samples, marks = song(["rise"] * 5, 0, gap=1.5)
    birdsong.write_wav(tmp_path / "dusk.wav", samples, RATE)
    (tmp_path / "dusk.txt").write_text(
        "".join(f"{start}\t{end}\t{label}\n" for start, end, label in marks)
    )
    with pytest.raises(ValueError, match='has the label "raise"'):
        birdsong.train(tmp_path, "spot", labels=["rise", "raise"])
    model = birdsong.train(tmp_path, "spot", simulate=2)
    samples, marks = song(["rise", "fall", "rise"], 9, gap=1.5)
    events = model.spot([(samples, RATE)])
    assert_finds(events, marks[::2])
    assert (
        events[0].file == "samples[0]"
        and 1500 < events[0].low_hz < events[0].high_hz < 4500
    )
    nothing = model.with_threshold(100).spot(samples, RATE).to_pandas()
    assert nothing.empty and list(nothing) == list(birdsong.Event._fields)


def test_clusters_and_vectors(folder):
    members = birdsong.cluster(folder)
    assert len({(Path(member.file).parent, member.cluster) for member in members}) == 3
    assert {member.cluster for member in members} == {0, 1, 2}
    files, points = birdsong.vectors(folder)
    assert files == [member.file for member in members]
    nearest = (points @ points.T - 2 * np.eye(9)).argmax(axis=1)
    assert list(nearest // 3) == [0, 0, 0, 1, 1, 1, 2, 2, 2]
