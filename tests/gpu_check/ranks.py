"""Several ranks, on however many GPUs there are."""

import json
import os
import shutil
import socket
import subprocess
from pathlib import Path

import torch
from checks import STILL, gradient_in, relative_gap
from forecast import TOLERANCE
from harness import Harness, Settings, events_of, is_simulated


def alone_under_launcher() -> dict[str, str]:
    """The variables with which torchrun starts one rank. That rank still sums its gradients, on a GPU through NCCL."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    place = {"RANK": "0", "WORLD_SIZE": "1", "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(port)}
    return {**place, "TORCHELASTIC_RUN_ID": "check"}


def ranks(harness: Harness) -> Settings:
    """Gradients against one process's, and each rank's forecast. A lone GPU is shared by two ranks, through Gloo."""
    gpus = 0 if harness.device == "cpu" else torch.cuda.device_count()
    devices = [f"cuda:{gpu}" for gpu in range(gpus)] if gpus > 1 else [harness.device] * 2
    clips = harness.write_clips([(9000 if harness.small else 60000) + 2000 * i for i in range(3 * len(devices))])
    config = {**harness.model, "attention_dropout": 0, "layerdrop": 0}
    words, settings = harness.experiment(config, clips, {**STILL, "train.epochs": 2})
    free = harness.cli(["plan", *words], {**settings, "device.use": devices})
    tight = (free["smallest_budget_bytes"] + free["unstreamed_budget_bytes"]) // 2
    # With room to spare, the others would be so much faster that the streaming rank got no clips.
    budgets = [free["unstreamed_budget_bytes"] * 11 // 10] * (len(devices) - 1) + [tight]
    cases: dict[str, tuple[Settings, dict[str, str]]] = {
        "alone": ({}, {}),
        "one rank": ({}, alone_under_launcher()),
        "data": ({"device.use": devices}, {}),
        # The case above has filled the cache on disk, and without its CNN this rank would stay below its forecast.
        "one streams": ({"device.use": devices, "device.budgets": budgets, "memory.cache": "off"}, {}),
        "all stream": ({"device.use": devices, "memory.strategy": "smallest"}, {}),
        "pipeline": ({"device.use": devices, "device.parallel": "pipeline"}, {}),
    }
    results: dict[str, Settings] = {}
    expected = None
    for name, (own, variables) in cases.items():
        command = harness.command(["train", *words, "--out", harness.new_path()], {**settings, **own})
        done = subprocess.run(command, env={**os.environ, **variables}, capture_output=True, text=True, check=False)
        if done.returncode != 0:
            raise RuntimeError(f"{name} exited with {done.returncode}: {done.stderr[-2000:]}")
        report = json.loads(done.stdout)
        run = Path(report["run"])
        expected = gradient_in(run) if expected is None else expected
        results[name] = {
            "gap": relative_gap(gradient_in(run), expected),
            "forecast_errors": [
                rank["planned_peak_bytes"] / rank["peak_bytes"] - 1 for rank in report.get("ranks", [])
            ],
            "idle_ranks": sum(rank["audio_seconds"] == 0 for rank in report.get("ranks", [])),
            "nccl": any("through nccl" in event.get("message", "") for event in events_of(run)),
        }
        if not is_simulated(harness.device):
            results[name]["step_seconds"] = report["epochs"][-1]["seconds"]
        shutil.rmtree(run)
    agree = all(
        own["gap"] <= 1e-4 and not own["idle_ranks"] and all(abs(e) <= TOLERANCE for e in own["forecast_errors"])
        for own in results.values()
    )
    through_nccl = results["one rank"]["nccl"] == (gpus > 0) and results["data"]["nccl"] == (gpus > 1)
    return {"passed": agree and through_nccl, "cards": gpus, **results}
