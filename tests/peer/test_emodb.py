"""The search and the defaults on real speech, at full size. It takes about an hour on two cores."""

import pytest

W2V = "facebook/wav2vec2-base-960h"
WHISPER = "openai/whisper-small"


@pytest.fixture
def shared(checkout):
    folder = checkout.parent / "shared/data"
    if not folder.exists():
        pytest.skip("The recordings are not beside the checkout.")
    return folder


@pytest.mark.parametrize(("model", "least"), [(W2V, 0.90), (WHISPER, 0.94)])
def test_auto_needs_only_data_and_a_model(headroom, shared, tmp_path, model, least):
    report = headroom("auto", shared / "emodb/clips.tsv", "--out", tmp_path / "auto", settings={"model.source": model})
    print(report)
    assert report["clips"] == 535 and report["caveats"] == []
    assert report["unweighted_accuracy"]["mean"] >= least


@pytest.mark.parametrize(("corpus", "label"), [("emodb", "emotion"), ("digits", "digit")])
def test_a_default_run_does_not_fall_below_its_probe(headroom, shared, tmp_path, corpus, label):
    data = {"data.source": str(shared / corpus / "clips.tsv"), "data.label": label, "data.test": 0.17}
    settings = {**data, "model.source": W2V}
    probe = headroom("train", "--out", tmp_path / "probe", settings={**settings, "train.epochs": 0})
    for seed in range(3):
        run = headroom("train", "--out", tmp_path / str(seed), settings={**settings, "train.seed": seed})
        print(seed, run["best_step"], run["test"]["unweighted_accuracy"], probe["test"]["unweighted_accuracy"])
        for split in ("validation", "test"):
            assert run[split]["unweighted_accuracy"] >= probe[split]["unweighted_accuracy"] - 0.02
