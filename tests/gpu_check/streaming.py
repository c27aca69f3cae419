"""Models that train with their layers streamed, in budgets far below their weights."""

import shutil
from pathlib import Path

from harness import BASE_MODEL, LARGE_MODEL, SMALL_MODEL, Harness, Settings, events_of, is_simulated

GIB = 2**30
BILLION: Settings = {**LARGE_MODEL, "hidden_size": 1280, "intermediate_size": 5120, "num_hidden_layers": 48}
TWO_BILLION: Settings = {**BILLION, "hidden_size": 1920, "intermediate_size": 7680}
NARROW: Settings = {**SMALL_MODEL, "intermediate_size": 1024}
CASE_A: Settings = {"model.taps": [10], "model.layerdrop": 0}


def measured(harness: Harness, command: str, config: Settings, seconds: list[int], settings: Settings) -> Settings:
    """`train` or `profile` beside its forecast. Without a budget it has one halfway to that of an unstreamed run."""
    clips = harness.write_clips([16000 * each for each in seconds])
    words, settings = harness.experiment(config, clips, {"memory.cache": "off", **settings})
    if "memory.budget" not in settings:
        free = harness.cli(["plan", *words], settings)
        settings["memory.budget"] = (free["smallest_budget_bytes"] + free["unstreamed_budget_bytes"]) // 2
    forecast = harness.cli(["plan", *words], settings)
    run = harness.new_path()
    options: list[str | Path] = ["--out", run] if command == "train" else ["--steps", "1"]
    report = harness.cli([command, *words, *options], settings)
    plan = report.get("plan") or next(each for each in events_of(run) if each["event"] == "plan")
    shutil.rmtree(run, ignore_errors=True)
    errors = {"peak_error": report["planned_peak_bytes"] / report["peak_bytes"] - 1}
    if plan["streamed_blocks"]:
        # A run has less RAM to spare than `plan`, which loads no LibTorch, and so may keep more in files.
        planned = forecast["plans"][0]["host_bytes"] + forecast["plans"][0]["file_bytes"]
        errors["off_device_error"] = planned / (report["host_peak_bytes"] + report["file_peak_bytes"]) - 1
    fits = report["peak_bytes"] <= settings["memory.budget"] and not report["oom_recoveries"]
    names = ("peak_bytes", "host_peak_bytes", "file_peak_bytes", "resident_peak_bytes")
    return {
        "passed": fits and abs(errors["peak_error"]) <= 0.03 and abs(errors.get("off_device_error", 0)) <= 0.05,
        **errors,
        **{name: report[name] for name in names if name in report},
        **{name: plan[name] for name in ("streamed_blocks", "recomputed_layers", "micro_batch_frames", "in_files")},
        "estimated_seconds": forecast["plans"][0]["estimated_step_seconds"],
        "seconds": report["epochs"][-1]["seconds"] if command == "train" else None,
    }


def judged(rows: dict[str, Settings]) -> Settings:
    for row in rows.values():
        del row["seconds"], row["estimated_seconds"]
    return {"passed": all(row["passed"] and row["streamed_blocks"] for row in rows.values()), "jobs": rows}


def streaming(harness: Harness) -> Settings:
    """The long-clip job in 0.3 GiB, and 300 M weights in 0.6 GiB. The CPU takes two clips, one at a time."""
    if harness.small:
        return judged({"narrow": measured(harness, "train", NARROW, [2, 1, 2], {})})
    on_cpu = harness.device == "cpu"
    batch = 2 if on_cpu else 32
    common: Settings = {"memory.micro_batch_frames": 1} if on_cpu else {"train.precision": "auto"}
    base = {**common, **CASE_A, "memory.budget": 3 * GIB // 10}
    large = {**common, "memory.budget": 6 * GIB // 10}
    return judged(
        {
            "base": measured(harness, "train", BASE_MODEL, [25] * batch, base),
            "300 M": measured(harness, "train", LARGE_MODEL, [20] * batch, large),
        }
    )


def billions(harness: Harness) -> Settings:
    """A step of 1 B weights in 1 GiB with its checkpoint, and of 2 B in 1.5 GiB without. They take 40 GB of disk."""
    if harness.small or harness.device == "cpu":
        return {"skipped": "It is for a GPU, at full size."}
    common: Settings = {"train.precision": "auto", "memory.micro_batch_frames": 1}
    return judged(
        {
            "1 B": measured(harness, "train", BILLION, [20, 20], {**common, "memory.budget": GIB}),
            "2 B": measured(harness, "profile", TWO_BILLION, [20, 20], {**common, "memory.budget": 3 * GIB // 2}),
        }
    )


def streaming_time(harness: Harness) -> Settings:
    """A streamed step of the long-clip job, beside steps in other budgets."""
    if is_simulated(harness.device):
        return {"skipped": "A simulated GPU has no speed."}
    on_cpu = harness.device == "cpu"
    seconds = [2 if harness.small else 25] * (4 if on_cpu else 32)
    job: Settings = {**CASE_A, "train.epochs": 2, "train.precision": "fp32" if on_cpu else "auto"}
    model = NARROW if harness.small else BASE_MODEL
    words, settings = harness.experiment(model, harness.write_clips([16000 * seconds[0]]) * len(seconds), job)
    free = harness.cli(["plan", *words], {**settings, "memory.cache": "off"})
    # In that budget the CPU recomputes its layers. A GPU streams some of them if that is faster.
    tight = "recomputed" if on_cpu else "tight"
    plans: dict[str, Settings] = {
        "resident": {"memory.budget": free["budget_bytes"]},
        tight: {"memory.budget": free["unstreamed_budget_bytes"]},
        "streamed": {"memory.budget": free["smallest_budget_bytes"] if harness.small else 3 * GIB // 10},
    }
    if not on_cpu:
        plans["smallest"] = {**plans["resident"], "memory.strategy": "smallest"}
    rows = {name: measured(harness, "train", model, seconds, {**job, **plan}) for name, plan in plans.items()}
    ratios = {f"over_{name}": rows["streamed"]["seconds"] / rows[name]["seconds"] for name in ("resident", tight)}
    if harness.small:
        return {"measured": "A narrow model has no target.", **ratios}
    if on_cpu:
        return {"passed": ratios["over_recomputed"] <= 1.15, **ratios, "jobs": rows}
    errors = {name: row["estimated_seconds"] / row["seconds"] - 1 for name, row in rows.items()}
    return {
        "passed": all(abs(error) <= 0.3 for error in errors.values()),
        **ratios,
        "estimate_errors": errors,
        "jobs": rows,
    }
