"""Scores and probes against scikit-learn, and event files against TensorBoard's own reader."""

import csv
import json

import numpy as np
import pytest
import soundfile
from safetensors.numpy import load_file
from sklearn import metrics
from sklearn.linear_model import RidgeClassifier
from sklearn.model_selection import LeaveOneGroupOut, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from small_models import SMALL, make_model
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.fixture
def experiment(tmp_path):
    """Three uneven classes of noisy tone, which overlap. One of the five speakers lacks a class."""
    draw = np.random.default_rng(0)
    rows = ["path,tone,speaker"]
    for index in range(120):
        speaker = index % 5
        label = draw.choice(2) if speaker == 0 else draw.choice(3, p=[0.5, 0.3, 0.2])
        hertz = 500 * 2 ** (label + draw.normal() * 0.4)
        wave = 0.3 * np.sin(2 * np.pi * hertz * np.arange(3200) / 16000) + 0.05 * draw.normal(size=3200)
        soundfile.write(tmp_path / f"{index:03}.wav", wave, 16000, "FLOAT")
        rows.append(f"{index:03}.wav,{'abc'[label]},s{speaker}")
    (tmp_path / "clips.csv").write_text("\n".join(rows))
    make_model(tmp_path / "model", {})
    (tmp_path / "e.toml").write_text(
        '[data]\nsource = "clips.csv"\nlabel = "tone"\n[model]\nsource = "model"\n'
        '[train]\nepochs = 4\nbatch = 12\nlearning_rate = 3e-3\nprecision = "fp32"\n[device]\nthreads = 1\n'
    )
    return tmp_path / "e.toml"


def rows_of(table):
    return list(csv.DictReader(table.read_text().splitlines(), delimiter="\t" if table.suffix == ".tsv" else ","))


def expected_scores(truth, guess):
    return {
        "accuracy": metrics.accuracy_score(truth, guess),
        "unweighted_accuracy": metrics.balanced_accuracy_score(truth, guess),
        "macro_f1": metrics.f1_score(truth, guess, average="macro"),
    }


def columns_of(rows):
    return [row["label"] for row in rows], [row["prediction"] for row in rows]


def assert_scores(found, truth, guess):
    expected = expected_scores(truth, guess)
    assert {name: found[name] for name in expected} == pytest.approx(expected)


def test_a_cross_validation_scores_as_scikit_learn(headroom, experiment, tmp_path):
    folder = tmp_path / "cv"
    report = headroom("cross-validate", experiment, "--folds", 3, "--out", folder, settings={"train.best": "macro_f1"})
    rows = []
    for fold in report["folds"]:
        run = folder / fold["runs"][0]["run"]
        own = rows_of(run / "scores/test.tsv")
        rows += own
        assert_scores(fold, *columns_of(own))
        assert_scores(json.loads((run / "run.json").read_text())["summary"]["test"], *columns_of(own))
        shares = [[float(row[f"p({label})"]) for label in "abc"] for row in own]
        assert fold["loss"] == pytest.approx(metrics.log_loss(columns_of(own)[0], shares, labels=list("abc")), rel=1e-4)
        events = map(json.loads, (run / "events.jsonl").read_text().splitlines())
        checked = {event["step"]: event["macro_f1"] for event in events if event.get("split") == "validation"}
        assert checked[fold["runs"][0]["best_step"]] == max(checked.values())
    truth, guess = columns_of(rows)
    assert len(rows) == 120 and 0.4 < report["pooled"]["accuracy"] < 0.95
    assert_scores(report["pooled"], truth, guess)
    assert report["macro_f1"]["mean"] == pytest.approx(np.mean([fold["macro_f1"] for fold in report["folds"]]))
    by_class = np.transpose(metrics.precision_recall_fscore_support(truth, guess, zero_division=0))
    found = [[own[name] for name in ("precision", "recall", "f1", "clips")] for own in report["classes"]]
    assert np.array(found) == pytest.approx(by_class)
    assert len(report["groups"]) == 5
    for speaker in report["groups"]:
        assert_scores(speaker, *columns_of([row for row in rows if row["group"] == speaker["name"]]))

    cell = headroom("scores", folder, "--cell", "b=a")
    assert len(cell["rows"]) == metrics.confusion_matrix(truth, guess)[1, 0] > 0
    worst = headroom("scores", folder, "--worst", 1)["rows"]
    assert [row["path"] for row in worst] == [min(rows, key=lambda row: float(row[f"p({row['label']})"]))["path"]]
    assert headroom("resume", folder)["macro_f1"] == report["macro_f1"]


def test_the_probe_is_scikit_learns_ridge_classifier(headroom, experiment, tmp_path):
    report = headroom("probe", experiment, "--apply", settings={"data.test_groups": ["s4"]})
    rows = [row for row in rows_of(tmp_path / "clips.csv") if row["speaker"] != "s4"]
    files = [tmp_path / row["path"] for row in rows]
    headroom("features", tmp_path / "model", *files, "--taps", "all", "--out", tmp_path / "f.safetensors")
    features = load_file(tmp_path / "f.safetensors")
    truth, speakers = [row["tone"] for row in rows], [row["speaker"] for row in rows]
    probe = make_pipeline(StandardScaler(), RidgeClassifier(alpha=SMALL["hidden_size"], class_weight="balanced"))
    assert len(report["layers"]) == 4
    for layer in report["layers"]:
        means = np.array([features[f"{index}/{layer['tap']}"].mean(0) for index in range(len(rows))], dtype=float)
        assert_scores(layer, truth, cross_val_predict(probe, means, truth, groups=speakers, cv=LeaveOneGroupOut()))
    assert report["best_tap"] == np.argmax([layer["unweighted_accuracy"] for layer in report["layers"]])
    assert f"taps = [{report['best_tap']}]" in experiment.read_text() and "s4" not in experiment.read_text()


def test_tensorboard_reads_a_resumed_run_with_each_step_once(headroom, experiment, tmp_path):
    run = tmp_path / "run"
    headroom("train", experiment, "--out", run, settings={"data.test": 0.2})
    # As if it had been killed before its last checkpoint was whole.
    last = (run / "checkpoints/last").resolve()
    (last / "model.safetensors").write_bytes(b"")
    record = json.loads((run / "run.json").read_text())
    (run / "run.json").write_text(json.dumps({**record, "status": "running", "summary": None}))
    summary = headroom("resume", run)
    assert len(list((run / "tensorboard").iterdir())) == 2

    reader = EventAccumulator(str(run / "tensorboard")).Reload()
    events = [json.loads(line) for line in (run / "events.jsonl").read_text().splitlines()]
    steps = {event["step"]: event for event in events if event["event"] == "step"}
    for name in ("loss", "learning_rate"):
        points = reader.Scalars(f"train/{name}")
        assert [point.step for point in points] == list(range(1, summary["steps"] + 1))
        assert [point.value for point in points] == pytest.approx([step[name] for step in steps.values()])
    assert len(reader.Scalars("validation/unweighted_accuracy")) == 4
    assert reader.Scalars("test/macro_f1")[-1].value == pytest.approx(summary["test"]["macro_f1"])
    assert reader.Scalars("memory/peak_mib")[-1].value > 0
