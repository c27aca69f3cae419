"""Each task on real clips, with speakers held out. It takes about a quarter of an hour on two cores."""

import csv
import json

import pytest

PRETRAINED = "facebook/wav2vec2-base-960h"
WORDS = ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"]
# Model-labelled: each acted emotion's rough place in the plane of arousal and valence.
PLACES = {
    "anger": (0.9, 0.1),
    "boredom": (0.15, 0.4),
    "disgust": (0.5, 0.2),
    "fear": (0.8, 0.2),
    "happiness": (0.8, 0.9),
    "neutral": (0.35, 0.5),
    "sadness": (0.1, 0.15),
}
FROZEN = {
    "train.head_start": "random",
    "model.source": PRETRAINED,
    "model.freeze": ["all"],
    "model.time_mask": 0,
    "train.learning_rate": 1e-3,
}
EMODB_SPLIT = {"data.validation_groups": ["13", "14"], "data.test_groups": ["15", "16"]}


@pytest.fixture
def train(headroom, checkout, tmp_path):
    """Trains on a corpus, with further columns made from each of its rows."""

    def run(corpus, settings, columns=lambda row: {}, name="run"):
        folder = checkout.parent / "shared/data" / corpus
        if not folder.exists():
            pytest.skip(f"{corpus} is not beside the checkout.")
        lines = (folder / "clips.tsv").read_text().splitlines()
        rows = [{**row, **columns(row)} for row in csv.DictReader(lines, delimiter="\t")]
        (tmp_path / "clips.jsonl").write_text("\n".join(map(json.dumps, rows)))
        (tmp_path / "e.toml").write_text("")
        data = {"data.source": str(tmp_path / "clips.jsonl"), "data.root": str(folder), "device.use": "auto"}
        report = headroom("train", tmp_path / "e.toml", "--out", tmp_path / name, settings=data | settings)
        shown = {split: {**report[split], "confusion": None} for split in ("validation", "test") if report[split]}
        print(name, shown, {key: report[key] for key in ("steps", "peak_bytes", "planned_peak_bytes", "tap_weights")})
        return report

    return run


def test_classification(train):
    head = {"model.taps": "0-4", "task.pooling": "attention", "train.epochs": 20}
    assert train("emodb", FROZEN | EMODB_SPLIT | head)["test"]["unweighted_accuracy"] >= 0.6


def test_regression(train):
    head = {
        "model.taps": [2],
        "task.kind": "regress",
        "task.loss": "concordance",
        "train.batch": 32,
        "train.epochs": 30,
    }
    report = train(
        "emodb",
        FROZEN | EMODB_SPLIT | head,
        lambda row: dict(zip(("arousal", "valence"), PLACES[row["emotion"]], strict=True)),
    )
    arousal, valence = (column["concordance"] for column in report["test"]["columns"])
    assert arousal >= 0.7 and valence >= 0.35


def test_speakers(train):
    head = {"model.taps": [1], "task.kind": "speaker", "data.max_clip_seconds": 3, "data.validation": 0}
    head |= {"data.test_groups": ["03", "13", "15", "16"], "train.learning_rate": 3e-4, "train.batch": 16}
    before = train("emodb", FROZEN | head | {"train.max_steps": 1, "train.learning_rate": 0}, name="before")
    after = train("emodb", FROZEN | head | {"train.epochs": 4})
    assert after["test"]["equal_error_rate"] <= 0.8 * before["test"]["equal_error_rate"]


def test_recognition(train):
    head = {
        "task.kind": "ctc",
        "model.lora": "all",
        "data.validation_groups": ["jackson"],
        "data.test_groups": ["nicolas"],
    }

    def text(row):
        return {"text": WORDS[int(row["digit"])]}

    before = train("digits", FROZEN | head | {"train.max_steps": 1, "train.learning_rate": 0}, text, "before")
    after = train("digits", FROZEN | head | {"train.epochs": 5}, text)
    assert after["test"]["word_error_rate"] <= 0.7 * before["test"]["word_error_rate"]


def test_pretraining(train, tmp_path):
    config = {"conv_dim": [32] * 7, "hidden_size": 64, "num_hidden_layers": 2, "num_attention_heads": 4}
    config |= {"intermediate_size": 128, "num_conv_pos_embeddings": 16, "num_conv_pos_embedding_groups": 4}
    config |= {"num_codevectors_per_group": 32, "codevector_dim": 32, "proj_codevector_dim": 32, "num_negatives": 20}
    (tmp_path / "config.json").write_text(json.dumps(config | {"mask_time_prob": 0.5, "mask_time_length": 3}))
    settings = EMODB_SPLIT | {
        "model.source": str(tmp_path / "config.json"),
        "model.freeze": [],
        "task.kind": "pretrain",
    }
    before = train("emodb", settings | {"train.max_steps": 1, "train.learning_rate": 0}, name="before")["test"]
    after = train("emodb", settings | {"train.epochs": 8, "train.learning_rate": 2e-3})["test"]
    assert after["contrastive_loss"] <= 0.8 * before["contrastive_loss"]
    assert not after["collapsed"] and after["perplexity"] >= 16
