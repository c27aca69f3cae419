"""The meter, the fast paths, and the device's arithmetic against the CPU's."""

import ctypes
import json
from pathlib import Path

import torch
from harness import SMALL_MODEL, Harness, Settings, events_of, read_tensors

ARCHITECTURES: dict[str, Settings] = {
    "group_post": {},
    "layer_pre": {"feat_extract_norm": "layer", "do_stable_layer_norm": True, "conv_bias": True},
}
UNEVEN_LENGTHS = [400, 7000, 16000, 45000]
# The reference takes one clip at a time, so that the comparisons mean something with --device cpu too.
REFERENCE: Settings = {"device.use": "cpu", "memory.micro_batch_frames": 1}
# The weights stay as they are, so every step sees the same model.
STILL: Settings = {"train.learning_rate": 0, "train.clip_norm": 0}


def relative_gap(actual: torch.Tensor, expected: torch.Tensor) -> float:
    return float((actual - expected).abs().max() / expected.abs().max())


def outputs(harness: Harness) -> Settings:
    """Every tap on the device against the CPU, in fp32: through stock convolutions, and as chunked matmuls."""
    clips = harness.write_clips(UNEVEN_LENGTHS) + harness.real_clips
    gaps = {}
    for name, changes in ARCHITECTURES.items():
        model = harness.write_model({**harness.model, **changes})
        results = []
        for settings in (REFERENCE, {}, {"memory.strategy": "smallest"}):
            file = harness.new_path(".safetensors")
            harness.cli(["features", model, *clips, "--taps", "all", "--out", file], settings)
            results.append(read_tensors(file))
        gaps[name] = max(
            relative_gap(own[key], expected) for own in results[1:] for key, expected in results[0].items()
        )
    return {"passed": all(gap <= 1e-4 for gap in gaps.values()), "gaps": gaps}


def gradient_in(run: Path) -> torch.Tensor:
    """AdamW's first moment, corrected for its bias: a mean of the gradients of a run's steps."""
    state = read_tensors(run / "checkpoints/last/optimizer.safetensors")
    moments = sorted(name for name in state if name.endswith("/exp_avg"))
    return torch.cat([state[name].flatten() / (1 - 0.9 ** state[name[:-7] + "step"].clamp(min=1)) for name in moments])


def gradient_of(harness: Harness, config: Settings, clips: list[Path], settings: Settings) -> torch.Tensor:
    settings = {**STILL, "model.freeze": [], "model.taps": [3], **settings}
    return gradient_in(Path(harness.train(config, clips, settings)["run"]))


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
    if not harness.has_bf16():
        del cases["bf16"]
    gaps, passed = {}, True
    for name, changes in ARCHITECTURES.items():
        # CUDA's attention draws a mask of its own. Every other mask is the same on every device.
        config = {**SMALL_MODEL, **changes, "attention_dropout": 0, "layerdrop": 0}
        noisy, still = (gradient_of(harness, config, clips, {**shared, **REFERENCE}) for shared in ({}, calm))
        for case, (shared, own, tolerance) in cases.items():
            gap = relative_gap(gradient_of(harness, config, clips, {**shared, **own}), still if shared else noisy)
            gaps[f"{name}, {case}"] = gap
            passed = passed and gap <= tolerance
    return {"passed": passed, "gaps": gaps}


def rungs(harness: Harness) -> Settings:
    """The smallest plan's gradient against the fastest's, on the device, with every kind of dropout on."""
    clips = harness.write_clips(UNEVEN_LENGTHS)
    gaps = {}
    for name, changes in ARCHITECTURES.items():
        top, lowest = (
            gradient_of(harness, {**SMALL_MODEL, **changes}, clips, {"memory.strategy": strategy})
            for strategy in ("auto", "smallest")
        )
        gaps[name] = relative_gap(lowest, top)
    return {"passed": all(gap <= 1e-5 for gap in gaps.values()), "gaps": gaps}


def quick_forms(harness: Harness) -> Settings:
    """A form that falls back leaves the other checks nothing to find, so it fails here."""
    if harness.device == "cpu":
        return {"skipped": "Only a GPU has fast paths."}
    start = events_of(Path(harness.train(SMALL_MODEL, harness.write_clips(UNEVEN_LENGTHS), {})["run"]))[0]
    return {"passed": "fallbacks" not in start, "forms": start["quick_forms"], "fallbacks": start.get("fallbacks", [])}


def sample_meter(harness: Harness) -> Settings:
    """Headroom's meter, on this process's own tensors."""
    sample = ctypes.CDLL(str(harness.build / "lib/libheadroom-meter-probe.so")).headroomSampleMeter
    sample.restype = ctypes.c_char_p
    counts: Settings = json.loads(sample(harness.device.encode()))
    return counts


def meter(harness: Harness) -> Settings:
    """The meter against torch.cuda.memory_stats, or on the CPU against the tensors' sizes."""
    sample_meter(harness)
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
    measured = sample_meter(harness)
    return {"passed": all(measured[key] == value for key, value in expected.items()), "meter": measured}
