"""Two ranks of one core each beside one, in turns. It checks their losses and forecasts.

Their speed is a measurement, which is printed beside its target and fails nothing. It needs an idle machine.
"""

import json
import os
import shutil
import statistics

import pytest
from small_models import write_clips

TARGET = 1.7
ROUNDS = 3
STEPS = 3
BATCH = 16


def test_two_ranks_beside_one(headroom, tmp_path):
    if len(os.sched_getaffinity(0)) < 2:
        pytest.skip("It needs two cores.")
    lengths = [20000 + 52000 * (7 * clip % BATCH) // BATCH for clip in range(BATCH * STEPS)]
    clips = write_clips(tmp_path, lengths)
    (tmp_path / "clips.tsv").write_text("path\tlabel\n" + "".join(f"{c}\t{i % 2}\n" for i, c in enumerate(clips)))
    (tmp_path / "config.json").write_text(json.dumps({"model_type": "wav2vec2"}))
    experiment = tmp_path / "e.toml"
    experiment.write_text(
        '[data]\nsource = "clips.tsv"\nvalidation = 0\n[model]\nsource = "config.json"\nfreeze = ["cnn"]\ntaps = [10]\n'
        f'[train]\nbatch = {BATCH}\nepochs = 1\nprecision = "fp32"\n[device]\nthreads = 1\n'
    )
    ways = {
        "one": {},
        "data": {"device.use": ["cpu", "cpu"]},
        "pipeline": {"device.use": ["cpu", "cpu"], "device.parallel": "pipeline"},
    }
    seconds = {way: [] for way in ways}
    losses = []
    forecasts = {}
    for _ in range(ROUNDS):
        for way, settings in ways.items():
            report = headroom("train", experiment, "--out", tmp_path / "run", settings=settings)
            seconds[way].append(report["epochs"][0]["seconds"] / STEPS)
            losses.append(report["train_loss"])
            forecasts[way] = [own["planned_peak_bytes"] / own["peak_bytes"] - 1 for own in report.get("ranks", [])]
            shutil.rmtree(tmp_path / "run")
    ratios = {way: sorted(a / b for a, b in zip(seconds["one"], own, strict=True)) for way, own in seconds.items()}
    for way, own in seconds.items():
        print(f"{way}: {statistics.median(own):.2f} s a step; times as fast:", *(f"{r:.2f}" for r in ratios[way]))
    ratio = statistics.median(ratios["data"])
    print(f"Measured for data: {ratio:.2f} times. The target of {TARGET} is {'met' if ratio >= TARGET else 'MISSED'}.")
    assert losses == pytest.approx([losses[0]] * len(losses), rel=1e-3)
    print("Errors of each rank's forecast:", {way: [f"{e:.2%}" for e in own] for way, own in forecasts.items()})
    assert all(abs(error) <= 0.03 for own in forecasts.values() for error in own)
