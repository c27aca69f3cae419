"""Runs the device checks, and writes one JSON report. packaging/gpu-check builds Headroom and calls this."""

import argparse
import json
import os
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
import streaming
import tasks
import torch
import tracing
from harness import Harness, Settings, is_simulated
from verdict import EXIT_STATUS, status_of, tally, verdict_of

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
    streaming.streaming,
    streaming.streaming_time,
    streaming.billions,
    speed.speed,
]
# They are left out unless they are asked for by name.
ONLY_ON_A_GPU = ["quick_forms", "recovery", "doctor", "ten_minutes"]
ONLY_ON_REAL_HARDWARE = ["rung_times", "streaming_time", "speed"]
ONLY_BY_NAME = ["billions"]


def read_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="packaging/gpu-check", description="Checks Headroom on one device.")
    parser.add_argument("--device", default="cuda:0", help="cuda:N or cpu (default: cuda:0)")
    parser.add_argument("--small", action="store_true", help="a narrow model and short clips")
    names = [check.__name__ for check in CHECKS]
    parser.add_argument("--only", nargs="+", choices=names, metavar="CHECK", help=", ".join(names))
    parser.add_argument("--without", nargs="+", choices=names, default=[], metavar="CHECK", help="those to leave out")
    parser.add_argument("--report", type=Path, default=Path("gpu-check.json"))
    parser.add_argument("--build", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("--clips", type=Path, default=Path("clips"), help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.device != "cpu" and not torch.cuda.is_available():
        parser.error("torch sees no GPU. Check the driver with nvidia-smi, or pass --device cpu --small.")
    unserved = ONLY_ON_A_GPU if options.device == "cpu" else ONLY_ON_REAL_HARDWARE * is_simulated(options.device)
    asked = options.only or [name for name in names if name not in unserved + ONLY_BY_NAME]
    options.only = [name for name in names if name in asked and name not in options.without]
    if not options.only:
        parser.error("--without leaves no check.")
    return options


def main() -> int:
    options = read_options()
    name = "the CPU" if options.device == "cpu" else torch.cuda.get_device_name(options.device)
    results: dict[str, Settings] = {}
    report = {
        "format_version": 1,
        "device": options.device,
        "name": name,
        "simulated": is_simulated(options.device),
        "small": options.small,
        "torch": torch.__version__,
        "left_out": [check.__name__ for check in CHECKS if check.__name__ not in options.only],
    }
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["HEADROOM_CACHE"] = scratch  # So that the user's is neither read nor filled.
        harness = Harness(options.build, Path(scratch), options.device, options.small, sorted(options.clips.glob("*")))
        for check in (each for each in CHECKS if each.__name__ in options.only):
            start = time.perf_counter()
            try:
                result = check(harness)
            except Exception as error:  # One fault must not hide the others.
                result = {"passed": False, "error": f"{type(error).__name__}: {error}"}
            result = {"status": status_of(result), **result, "check_seconds": round(time.perf_counter() - start, 1)}
            results[check.__name__] = result
            shown = {key: value for key, value in result.items() if key not in ("details", "passed")}
            print(check.__name__, json.dumps(shown), flush=True)
            # Written after every check, so that a run which is cut short still reports.
            statuses = [each["status"] for each in results.values()]
            verdict = verdict_of(statuses, len(options.only))
            report |= {"verdict": verdict, "passed": verdict == "passed", "checks": results}
            options.report.write_text(json.dumps(report, indent=2) + "\n")
    left_out = len(CHECKS) - len(results)
    print(f"{verdict.capitalize()} on {name}: {tally(statuses)}, {left_out} left out. The report is {options.report}")
    return EXIT_STATUS[verdict]


if __name__ == "__main__":
    sys.exit(main())
