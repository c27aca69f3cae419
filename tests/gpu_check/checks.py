"""Each check returns its figures, with "passed" among them, or with "skipped" and the reason."""

import ctypes
import json
import shutil
from pathlib import Path

import torch
from harness import SMALL_MODEL, Harness, Settings, read_tensors

ARCHITECTURES: dict[str, Settings] = {
    "group_post": {},
    "layer_pre": {"feat_extract_norm": "layer", "do_stable_layer_norm": True, "conv_bias": True},
}
UNEVEN_LENGTHS = [400, 7000, 16000, 45000]
# The reference takes one clip at a time, so that the comparisons mean something with --device cpu too.
REFERENCE: Settings = {"device.use": "cpu", "memory.micro_batch_frames": 1}


def relative_gap(actual: torch.Tensor, expected: torch.Tensor) -> float:
    return float((actual - expected).abs().max() / expected.abs().max())


def outputs(harness: Harness) -> Settings:
    """Every tap on the device against the CPU, in fp32."""
    clips = harness.write_clips(UNEVEN_LENGTHS) + harness.real_clips
    gaps = {}
    for name, changes in ARCHITECTURES.items():
        model = harness.write_model({**harness.model, **changes})
        results = []
        for settings in ({}, REFERENCE):
            file = harness.new_path(".safetensors")
            harness.cli(["features", model, *clips, "--taps", "all", "--out", file], settings)
            results.append(read_tensors(file))
        gaps[name] = max(relative_gap(results[0][key], expected) for key, expected in results[1].items())
    return {"passed": all(gap <= 1e-4 for gap in gaps.values()), "gaps": gaps}


def gradient_of(harness: Harness, config: Settings, clips: list[Path], settings: Settings) -> torch.Tensor:
    """At a learning rate of 0 the gradient stays the same, and AdamW's first moment gives it back."""
    still = {"model.freeze": [], "model.taps": [3], "train.learning_rate": 0, "train.clip_norm": 0}
    run = Path(harness.train(config, clips, {**still, **settings})["run"])
    state = read_tensors(run / "checkpoints/last/optimizer.safetensors")
    moments = sorted(name for name in state if name.endswith("/exp_avg"))
    return torch.cat([state[name].flatten() / (1 - 0.9 ** state[name[:-7] + "step"]) for name in moments])


def gradients(harness: Harness) -> Settings:
    """Gradients in each precision on the device against the CPU's in fp32."""
    clips = harness.write_clips(UNEVEN_LENGTHS)
    calm = {"model.dropout": 0, "model.time_mask": 0}
    # fp16 may spend its first steps finding its loss scale.
    cases: dict[str, tuple[Settings, Settings, float]] = {
        "fp32 with dropout": ({}, {}, 1e-4),
        "bf16": (calm, {"train.precision": "bf16"}, 4e-2),
        "fp16": (calm, {"train.precision": "fp16", "train.epochs": 8}, 1e-2),
    }
    gaps, passed = {}, True
    for name, changes in ARCHITECTURES.items():
        # CUDA's attention draws a mask of its own. Every other mask is the same on every device.
        config = {**SMALL_MODEL, **changes, "attention_dropout": 0, "layerdrop": 0}
        for case, (shared, own, tolerance) in cases.items():
            expected = gradient_of(harness, config, clips, {**shared, **REFERENCE})
            gap = relative_gap(gradient_of(harness, config, clips, {**shared, **own}), expected)
            gaps[f"{name}, {case}"] = gap
            passed = passed and gap <= tolerance
    return {"passed": passed, "gaps": gaps}


def out_of_memory(harness: Harness) -> Settings:
    """A failed allocation ends the run cleanly, and the run resumes once there is room."""
    clips = harness.write_clips([40000 if harness.small else 400000] * 8)
    greedy = {"model.freeze": [], "memory.micro_batch_frames": 1000000}
    ballast = None
    if harness.device == "cpu":
        greedy["memory.budget"] = 2**25 if harness.small else 3 * 2**30
    else:
        # With no budget to stop it first, the run meets the end of the card.
        greedy["memory.budget"] = 2**50
        free, _ = torch.cuda.mem_get_info(harness.device)
        ballast = torch.empty(max(free - 3 * 2**30, 0), dtype=torch.uint8, device=harness.device)
    try:
        failed = harness.train(harness.model, clips, greedy, status=3)
    finally:
        del ballast
        torch.cuda.empty_cache()
    resumed = harness.cli(["resume", failed["run"]], {"memory.budget": "auto", "memory.micro_batch_frames": 1})
    shutil.rmtree(failed["run"])
    return {"passed": resumed["status"] == "finished", "message": failed["error"]["message"]}


def meter(harness: Harness) -> Settings:
    """The meter against torch.cuda.memory_stats, or on the CPU against the tensors' sizes."""
    sample = ctypes.CDLL(str(harness.build / "lib/libheadroom-meter-probe.so")).headroomSampleMeter
    sample.restype = ctypes.c_char_p
    sample(harness.device.encode())
    tensors = [torch.empty(size, dtype=torch.uint8, device=harness.device) for size in (1000, 5000000, 70000000)]
    tensors.pop()
    expected: Settings = {"allocated_bytes": 5001000, "peak_bytes": 75001000, "allocations": 2}
    if harness.device != "cpu":
        stats = torch.cuda.memory_stats(harness.device)
        expected = {
            "allocated_bytes": stats["allocated_bytes.all.current"],
            "reserved_bytes": stats["reserved_bytes.all.current"],
            "peak_bytes": stats["allocated_bytes.all.peak"],
            "allocations": stats["allocation.all.current"],
            "small_pool": {
                "allocated_bytes": stats["allocated_bytes.small_pool.current"],
                "reserved_bytes": stats["reserved_bytes.small_pool.current"],
                "peak_bytes": stats["allocated_bytes.small_pool.peak"],
            },
        }
    measured = json.loads(sample(harness.device.encode()))
    return {"passed": all(measured[key] == value for key, value in expected.items()), "meter": measured}


def long_clips(harness: Harness) -> Settings:
    """One step of 32 clips of 25 s, CNN frozen, tap 10, dropout on. Its peak must not depend on the batch."""
    clips = harness.write_clips([40000 if harness.small else 400000]) * 32
    settings = {"model.taps": [10], "model.layerdrop": 0, "memory.micro_batch_frames": 1}
    peaks = {}
    for batch in (2, 32):
        report = harness.train(harness.model, clips[:batch], settings)
        peaks[batch] = report["peak_bytes"]
        shutil.rmtree(report["run"])
    return {"passed": peaks[32] <= 1.01 * peaks[2], "peak_bytes": peaks[32], "seconds": report["epochs"][0]["seconds"]}
