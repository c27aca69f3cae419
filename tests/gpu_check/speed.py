"""The speed benchmark's first work, beside tuned Transformers."""

import importlib.util
import json
import subprocess
import sys
from pathlib import Path

import torch
from harness import Harness, Settings, is_simulated

TARGET = 1.5


def judge_speed(ratio: float, name: str, small: bool) -> Settings:
    """A slower GPU is bound by the arithmetic, which both sides must do."""
    if small or not any(model in name for model in ("H100", "H200")):
        return {"measured": "The target is for the full size on an H100 or H200.", "ratio": ratio}
    return {"passed": ratio >= TARGET, "ratio": ratio, "target": TARGET}


def speed(harness: Harness) -> Settings:
    if is_simulated(harness.device):
        return {"skipped": "A simulated GPU has no speed."}
    if importlib.util.find_spec("transformers") is None:
        return {"skipped": "Transformers is not installed."}
    report = harness.new_path(".json")
    options = {
        "cli": harness.build / "bin/headroom-cli",
        "device": harness.device,
        "config": json.dumps(harness.model),
        "only": "fine_tune",
        "without": "default",
        "batches": 1 if harness.device == "cpu" else 32,
        "rounds": 1 if harness.small else 3,
        "report": report,
    }
    script = Path(__file__).parents[1] / "bench/speed_bench.py"
    words = [f"--{name}={value}" for name, value in options.items()]
    subprocess.run([sys.executable, script, *words], stdout=sys.stderr, check=True)
    figures = json.loads(report.read_text())["works"]["fine_tune"]
    name = "CPU" if harness.device == "cpu" else torch.cuda.get_device_name(harness.device)
    return {**judge_speed(figures["ratios"]["later over tuned"]["ratio"], name, harness.small), "details": figures}
