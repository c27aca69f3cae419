"""The speed benchmark's works that have a target on a GPU, beside tuned Transformers."""

import importlib.util
import json
import subprocess
import sys
from pathlib import Path

from harness import Harness, Settings, is_simulated


def judge_speed(ratios: Settings, small: bool) -> Settings:
    """Each ratio has its target, or None where the device has none."""
    judged = [own for own in ratios.values() if own["target"] is not None]
    if small or not judged:
        return {"measured": "The targets are for the full size on an H100 or H200.", "ratios": ratios}
    return {"passed": all(own["ratio"] >= own["target"] for own in judged), "ratios": ratios}


def speed(harness: Harness) -> Settings:
    if is_simulated(harness.device):
        return {"skipped": "A simulated GPU has no speed."}
    if importlib.util.find_spec("transformers") is None:
        return {"skipped": "Transformers is not installed."}
    on_cpu = harness.device == "cpu"
    report = harness.new_path(".json")
    options = {
        "cli": harness.build / "bin/headroom-cli",
        "device": harness.device,
        "config": json.dumps(harness.model),
        "without": "default",
        "batches": 1 if on_cpu else 32,
        "rounds": 1 if harness.small or on_cpu else 2,
        "report": report,
    }
    script = Path(__file__).parents[1] / "bench/speed_bench.py"
    words = [f"--{name}={value}" for name, value in options.items()]
    works = ["whole_run"] if on_cpu else ["fine_tune", "whole_run", "long_batches"]
    subprocess.run([sys.executable, script, *words, "--only", *works], stdout=sys.stderr, check=True)
    figures = json.loads(report.read_text())["works"]
    ratios = {f"{work}, {name}": own for work in works for name, own in figures[work]["ratios"].items()}
    return {**judge_speed(ratios, harness.small), "details": figures}
