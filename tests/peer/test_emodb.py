"""The EmoDB example at full size. It takes about half an hour on two cores."""

import pytest


def test_the_example_reaches_65_percent_on_the_test_speakers(headroom, checkout, tmp_path):
    table = checkout.parent / "shared/data/emodb/clips.tsv"
    if not table.exists():
        pytest.skip("EmoDB is not beside the checkout.")
    settings = {"data.source": str(table), "device.use": "auto"}
    report = headroom("train", checkout / "resources/examples/emodb.toml", "--out", tmp_path / "run", settings=settings)
    print(report)
    assert report["test"]["clips"] == 127
    assert report["test"]["unweighted_accuracy"] >= 0.65
