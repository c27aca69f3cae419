"""The speed benchmark's first work, beside tuned Transformers."""

import importlib.util
import json
import subprocess
import sys
from pathlib import Path

from harness import Harness, Settings

TARGET = 1.5


def speed(harness: Harness) -> Settings:
    """It passes if both sides train, and says whether the target is met."""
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
    ratio = figures["ratios"]["later over tuned"]["ratio"]
    return {"passed": True, "ratio": ratio, "target_met": ratio >= TARGET, "details": figures}
