"""Runs the device checks, and writes one JSON report. packaging/gpu-check builds Headroom and calls this."""

import argparse
import json
import sys
import tempfile
import time
from pathlib import Path

import checks
import forecast
import long_clips
import ranks
import shortage
import speed
import tasks
import torch
import tracing
from harness import Harness, Settings

CHECKS = [
    checks.meter,
    checks.quick_forms,
    checks.outputs,
    checks.gradients,
    checks.rungs,
    tasks.tasks,
    ranks.ranks,
    forecast.forecast,
    forecast.forecast_time,
    shortage.out_of_memory,
    shortage.recovery,
    tracing.breakdown,
    tracing.doctor,
    long_clips.long_clips,
    long_clips.rung_times,
    long_clips.transformers_memory,
    long_clips.ten_minutes,
    speed.speed,
]


def main() -> int:
    parser = argparse.ArgumentParser(prog="packaging/gpu-check", description="Checks Headroom on one device.")
    parser.add_argument("--device", default="cuda:0", help="cuda:N or cpu (default: cuda:0)")
    parser.add_argument("--small", action="store_true", help="a narrow model and short clips; for the CPU only")
    names = [check.__name__ for check in CHECKS]
    parser.add_argument("--only", nargs="+", choices=names, default=names, metavar="CHECK", help=", ".join(names))
    parser.add_argument("--report", type=Path, default=Path("gpu-check.json"))
    parser.add_argument("--build", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("--clips", type=Path, required=True, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.device != "cpu" and not torch.cuda.is_available():
        parser.error("torch sees no GPU. Check the driver with nvidia-smi, or pass --device cpu --small.")
    if options.device != "cpu" and options.small:
        parser.error("--small cannot fill a card, which one check must. Leave it out.")

    results: dict[str, Settings] = {}
    report = {"format_version": 1, "device": options.device, "small": options.small, "torch": torch.__version__}
    with tempfile.TemporaryDirectory() as scratch:
        harness = Harness(options.build, Path(scratch), options.device, options.small, sorted(options.clips.glob("*")))
        for check in (each for each in CHECKS if each.__name__ in options.only):
            start = time.perf_counter()
            try:
                result = check(harness)
            except Exception as error:  # One fault must not hide the others.
                result = {"passed": False, "error": f"{type(error).__name__}: {error}"}
            results[check.__name__] = {**result, "check_seconds": round(time.perf_counter() - start, 1)}
            shown = {key: value for key, value in results[check.__name__].items() if key != "details"}
            print(check.__name__, json.dumps(shown), flush=True)
            # Written after every check, so that a run which is cut short still reports.
            passed = set(results) == set(options.only) and all(each.get("passed", True) for each in results.values())
            options.report.write_text(json.dumps({**report, "passed": passed, "checks": results}, indent=2) + "\n")
    print(f"{'Passed' if passed else 'FAILED'}. The report is {options.report}")
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
