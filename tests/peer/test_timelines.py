"""Timelines of real speech, and their files in the readers of Praat's and ELAN's users."""

import csv
import os
import re
import subprocess
import time

import jiwer
import numpy as np
import pympi
import pytest
import soundfile
from praatio import textgrid

W2V = "facebook/wav2vec2-base-960h"
RATE = 16000
SAID = (
    "the old man walked along the river and looked at the boats while his daughter counted the birds on the far bank "
    "and nobody in the village could remember a colder morning or a darker sky than this one"
)
full = pytest.mark.skipif(not os.environ.get("HEADROOM_FULL"), reason="It is one of the full checks.")


def speak(text, file):
    subprocess.run(["espeak-ng", "-v", "en-us", "-s", "150", "-w", file, text], check=True)
    return soundfile.read(file, dtype="float32")


def test_a_transcript_in_windows_keeps_its_words_and_opens_in_praat_and_elan(headroom, tmp_path):
    samples, rate = speak(SAID, tmp_path / "said.wav")
    audio = tmp_path / "a & b.wav"
    soundfile.write(audio, np.concatenate([np.zeros(3 * rate), samples]), rate)
    limit = {"data.max_clip_seconds": 6}
    report = headroom("predict", W2V, audio, "--out", tmp_path / "a.TextGrid", settings=limit)
    words = [word for row in report["predictions"] for word in row["words"]]
    errors = jiwer.process_words(SAID.upper(), " ".join(word["word"] for word in words))
    assert errors.insertions + errors.deletions <= 1 and errors.wer < 0.3  # It mishears a synthetic voice.
    assert 2.9 <= words[0]["start"] < 3.2 and 0 < 3 + len(samples) / rate - words[-1]["end"] < 0.7
    expected = [(round(1000 * word["start"]), round(1000 * word["end"]), word["word"]) for word in words]

    grid = textgrid.openTextgrid(tmp_path / "a.TextGrid", includeEmptyIntervals=False, reportingMode="error")
    assert grid.tierNames == ("transcript", "words") and grid.validate("error")
    assert [(round(1000 * a), round(1000 * b), text) for a, b, text in grid.getTier("words").entries] == expected
    assert len(list(pympi.TextGrid(tmp_path / "a.TextGrid").get_tiers())) == 2

    headroom("predict", W2V, audio, "--out", tmp_path / "a.eaf", settings=limit)
    elan = pympi.Eaf(tmp_path / "a.eaf")
    assert elan.get_annotation_data_for_tier("words") == expected
    assert elan.get_linked_files()[0]["RELATIVE_MEDIA_URL"] == "./a & b.wav"

    headroom("predict", W2V, audio, "--out", tmp_path / "a.srt", settings=limit)
    cues = re.findall(
        r"\d+\n00:00:(\d\d),(\d{3}) --> 00:00:\d\d,\d{3}\n(.{1,42}\n(?:.{1,42}\n)?)\n", (tmp_path / "a.srt").read_text()
    )
    assert " ".join(cue[2] for cue in cues).split() == [word["word"] for word in words]
    assert int(cues[0][0] + cues[0][1]) == expected[0][0]


@pytest.fixture(scope="module")
def emodb(request):
    table = request.config.rootpath.parent / "shared/data/emodb/clips.tsv"
    if not table.exists():
        pytest.skip("EmoDB is not beside the checkout.")
    return table


@pytest.fixture
def emotions(headroom, emodb, tmp_path_factory, checkout):
    """The example's run. It is trained once."""
    run = tmp_path_factory.getbasetemp() / "emotions"
    if not run.exists():
        headroom(
            "train", checkout / "resources/examples/emodb.toml", "--out", run, settings={"data.source": str(emodb)}
        )
    return run


@pytest.fixture
def joined(emodb):
    """The test speakers' clips in a seeded order, with pauses of faint noise, and each one's times and label."""
    random = np.random.default_rng(0)
    with emodb.open() as lines:
        clips = [row for row in csv.DictReader(lines, delimiter="\t") if row["speaker"] in ("15", "16")]
    parts, truth = [], []
    for clip in random.permutation(clips):
        parts.append(random.normal(0, 1e-3, int(RATE * random.uniform(0.5, 1.5))))
        start = sum(map(len, parts)) / RATE
        parts.append(soundfile.read(emodb.parent / clip["path"])[0])
        truth.append((start, start + len(parts[-1]) / RATE, clip["emotion"]))
    return np.concatenate(parts), truth


@full
def test_calibration_lowers_the_error_on_test_speakers(headroom, emotions):
    calibration = headroom("scores", emotions)["calibration"]
    before, after = (calibration[side]["expected_calibration_error"] for side in ("before", "after"))
    print(f"temperature {calibration['temperature']:.2f}: from {before:.3f} to {after:.3f}")
    assert calibration["split"] == "test" and after < before


@full
@pytest.mark.parametrize("cut", [["--timeline"], ["--every", "2"], ["--every", "1"]])
def test_a_timeline_is_nearly_as_right_as_its_clips(headroom, emotions, joined, tmp_path, cut):
    samples, truth = joined
    soundfile.write(tmp_path / "joined.wav", samples, RATE)
    rows = headroom("predict", emotions, tmp_path / "joined.wav", *cut)["predictions"]
    shares = [
        [
            max(0, min(end, row["end"]) - max(start, row["start"])) / (end - start) * right
            for right in (row["label"] == label, 1)
        ]
        for start, end, label in truth
        for row in rows
    ]
    right, covered = np.sum(shares, axis=0) / len(truth)
    own = headroom("scores", emotions)["accuracy"]["mean"]
    print(f"{len(rows)} rows cover {covered:.1%} of a clip, and are right for {right:.1%}. The clips have {own:.1%}.")
    assert right >= own - 0.05


@full
@pytest.mark.parametrize(
    ("model", "cut"), [(None, ["--timeline"]), (None, ["--every", "2"]), (None, []), (W2V, ["--timeline"])]
)
def test_an_hour_takes_less_than_a_gibibyte(emotions, joined, tmp_path, model, cut):
    measured = {}
    for minutes in (10, 60):
        audio, peak = tmp_path / f"{minutes}.flac", tmp_path / "peak"
        soundfile.write(audio, np.resize(joined[0], minutes * 60 * RATE), RATE)
        command = [os.environ["HEADROOM_CLI"], "predict", model or emotions, audio, *cut, "--out", tmp_path / "a.csv"]
        start = time.monotonic()
        subprocess.run(["time", "-f", "%M", "-o", peak, *command, "--set=device.use=cpu"], check=True)
        measured[minutes] = (time.monotonic() - start, int(peak.read_text()) / 1024)
    print(f"{measured}: seconds and MiB. The hour takes {measured[60][0] / measured[10][0]:.1f} times as long.")
    assert measured[60][1] <= 1024
