"""32 clips of 25 s on the base model, with the CNN frozen, tap 10 and dropout on; and one clip of 10 minutes."""

import importlib.util
import shutil
import time
from pathlib import Path

import torch
from checks import sample_meter
from harness import Harness, Settings, events_of, is_simulated, noise_clips

GIB = 2**30
BATCH = 32
JOB: Settings = {"model.taps": [10], "model.layerdrop": 0, "memory.cache": "off"}
PLANS: dict[str, Settings] = {
    "no budget": {},
    "2 GiB": {"memory.budget": 2 * GIB},
    "1.6 GiB": {"memory.budget": 16 * GIB // 10},
    "1.25 GiB": {"memory.budget": 5 * GIB // 4},
    "smallest": {"memory.strategy": "smallest"},
}


def samples_of(harness: Harness) -> int:
    return 40000 if harness.small else 400000


def trained(harness: Harness, clips: list[Path], settings: Settings) -> Settings:
    report = harness.train(harness.model, clips, {**JOB, **settings})
    plan = next(each for each in events_of(Path(report["run"])) if each["event"] == "plan")
    shutil.rmtree(report["run"])
    names = ("peak_bytes", "planned_peak_bytes", "host_peak_bytes", "resident_peak_bytes", "oom_recoveries")
    remedies = ("micro_batch_frames", "recomputed_layers", "cnn_slice_frames", "optimizer_on_host", "streamed_blocks")
    figures = {name: report[name] for name in names} | {name: plan[name] for name in remedies}
    return figures if is_simulated(harness.device) else {**figures, "seconds": report["epochs"][-1]["seconds"]}


def long_clips(harness: Harness) -> Settings:
    """At most 2 GiB, and at most 1 GiB with the smallest plan. A small model has limits just above its least need."""
    clips = harness.write_clips([samples_of(harness)] * BATCH)
    budget, lowest = 2 * GIB, GIB
    if harness.small:
        words, settings = harness.experiment(harness.model, clips, JOB)
        plan = harness.cli(["plan", *words], settings)
        least = plan["smallest_budget_bytes"]
        budget, lowest = least + (plan["peak_bytes"] - least) // 4, least * 103 // 100
    plans = {
        "budget": trained(harness, clips, {"memory.budget": budget}),
        "smallest": trained(harness, clips, PLANS["smallest"]),
    }
    fits = plans["budget"]["peak_bytes"] <= budget and plans["smallest"]["peak_bytes"] <= lowest
    passed = fits and not any(plan["oom_recoveries"] for plan in plans.values())
    return {"passed": passed, "budget_bytes": budget, "rungs": plans}


def rung_times(harness: Harness) -> Settings:
    """What each plan costs, over a step without loading. The CPU takes 2 clips."""
    if is_simulated(harness.device):
        return {"skipped": "A simulated GPU has no speed."}
    on_cpu = harness.device == "cpu"
    clips = harness.write_clips([samples_of(harness)] * (2 if on_cpu else BATCH))
    plans = {}
    for name, plan in PLANS.items():
        # A GPU's first step loads its kernels, so there the second is timed.
        plans[name] = trained(harness, clips, {**plan, "train.epochs": 1 if on_cpu else 2})
    for plan in plans.values():
        plan["time_ratio"] = plan["seconds"] / plans["no budget"]["seconds"]
    words, settings = harness.experiment(harness.model, clips, {**JOB, **PLANS["2 GiB"]})
    trial = harness.cli(["plan", *words, "--trial"], settings)["time"]["seconds_per_step"]
    if any(plan["oom_recoveries"] for plan in plans.values()):
        raise RuntimeError("A plan ran out of memory, so its time is that of a fallback.")
    return {"measured": "It has no target.", "rungs": plans, "trial_ratio": trial / plans["2 GiB"]["seconds"]}


def transformers_peak(harness: Harness, batch: int, accumulation: int, half: bool) -> tuple[int, float]:
    """The peak and the seconds a clip, in the second step of a script with checkpointing and fused AdamW."""
    import transformers

    if harness.device != "cpu":
        torch._C._cuda_clearCublasWorkspaces()  # They count in the peak, as they do in the forecast.
    before = sample_meter(harness)["allocated_bytes"]
    config = transformers.Wav2Vec2Config.from_dict({**harness.model, "num_hidden_layers": 10, "layerdrop": 0.0})
    model = transformers.Wav2Vec2ForSequenceClassification(config).to(harness.device).train()
    model.gradient_checkpointing_enable()
    model.freeze_feature_encoder()
    optimizer = torch.optim.AdamW([weight for weight in model.parameters() if weight.requires_grad], 1e-4, fused=True)
    audio = torch.stack(noise_clips([samples_of(harness)] * batch)).to(harness.device)
    for passes in (1, min(accumulation, 2)):
        sample_meter(harness)
        start = time.perf_counter()
        for _ in range(passes):
            with torch.autocast(audio.device.type, torch.bfloat16 if harness.has_bf16() else torch.float16, half):
                loss = model(audio, labels=torch.zeros(batch, dtype=torch.long, device=audio.device)).loss
            loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        loss.item()  # Waits for the device.
    return sample_meter(harness)["recent_peak_bytes"] - before, (time.perf_counter() - start) / passes / batch


def transformers_memory(harness: Harness) -> Settings:
    """Transformers' own peak on the same job, beside Headroom's forecast of it, which is for CUDA."""
    if importlib.util.find_spec("transformers") is None:
        return {"skipped": "Transformers is not installed."}
    peak, seconds = transformers_peak(harness, 1, BATCH, False)
    peaks: Settings = {"single_clip_fp32_bytes": peak}
    if not is_simulated(harness.device):
        peaks["single_clip_fp32_seconds"] = seconds
    if harness.device == "cpu":
        return {"measured": "The forecast is for a GPU.", **peaks}
    words, settings = harness.experiment(harness.model, harness.write_clips([samples_of(harness)]) * BATCH, JOB)
    plan = harness.cli(["plan", *words], settings)["transformers"]
    pairs = {"single_clip": (plan["single_clip_peak_bytes"], transformers_peak(harness, 1, BATCH, True)[0])}
    if batch := plan["batch"]:
        pairs[f"batch_{batch}"] = (
            plan["fitted_peak_bytes"],
            transformers_peak(harness, batch, BATCH // batch, True)[0],
        )
    torch.cuda.empty_cache()
    errors = {name: forecast / measured - 1 for name, (forecast, measured) in pairs.items()}
    peaks |= {f"{name}_half_bytes": measured for name, (_, measured) in pairs.items()}
    tolerance = 0.05 if is_simulated(harness.device) else 0.15  # cuDNN picks its own workspaces.
    return {"passed": all(abs(error) <= tolerance for error in errors.values()), **peaks, "forecast_errors": errors}


def ten_minutes(harness: Harness) -> Settings:
    """Refused in too small a budget, and trained in the one that the refusal names."""
    if harness.device == "cpu":
        return {"skipped": "It takes a CPU about an hour. The tests train such a clip on a small model."}
    clips = harness.write_clips([(30 if harness.small else 600) * 16000, 16000])
    words, settings = harness.experiment(harness.model, clips, {**JOB, "train.precision": "auto"})
    least = harness.cli(["plan", *words], settings)["smallest_budget_bytes"]
    short = {**settings, "memory.budget": least - 2**20}
    refusal = harness.cli(["train", *words, "--out", harness.new_path()], short, 3)["error"]["message"]
    report = trained(harness, clips, {"train.precision": "auto", "memory.budget": least})
    passed = clips[0].name in refusal and report["peak_bytes"] <= least and not report["oom_recoveries"]
    return {"passed": passed, "smallest_budget_bytes": least, **report}
