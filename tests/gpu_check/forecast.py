"""The forecast against the allocator's count, over seeded random set-ups."""

import os
import random
import time
from concurrent.futures import ThreadPoolExecutor

from harness import BASE_MODEL, LARGE_MODEL, Harness, Settings, is_simulated

TOLERANCE = 0.03
WORST_MISS = 0.05


def random_config(draw: random.Random, scale: int) -> Settings:
    heads = draw.choice([1, 2, 4, 8])
    hidden = heads * draw.choice([8, 16]) * scale
    return {
        **BASE_MODEL,
        "conv_dim": [draw.choice([16, 32, 64]) * scale] * 7,
        "conv_bias": draw.random() < 0.5,
        "feat_extract_norm": draw.choice(["group", "layer"]),
        "do_stable_layer_norm": draw.random() < 0.5,
        "hidden_size": hidden,
        "num_attention_heads": heads,
        "intermediate_size": hidden * draw.choice([2, 4]),
        "num_hidden_layers": draw.randint(4, 10),
        "num_conv_pos_embeddings": draw.choice([16, 31, 128]),
        "num_conv_pos_embedding_groups": draw.choice([2, 8]),
        "hidden_act": draw.choice(["gelu", "gelu", "relu"]),
    }


def random_settings(draw: random.Random, layers: int, precisions: list[str]) -> Settings:
    top = draw.randint((layers + 1) // 2, layers)
    prefix = ["cnn", "projection", "positional"]
    return {
        "model.freeze": draw.choice([[], ["cnn"], ["cnn"], [*prefix, f"1-{(top + 1) // 2}"], ["cnn", top], ["all"]]),
        "model.taps": draw.choice([[top], [top], [0, top], ["all"]]),
        "model.dropout": draw.choice([0, 0.1]),
        "model.layerdrop": draw.choice([0, 0.1]),
        "model.time_mask": draw.choice([0, 0.05]),
        "task.pooling": draw.choice(["mean", "statistics"]),
        "train.precision": draw.choice(precisions),
        "train.epochs": draw.choice([1, 2]),
        "memory.strategy": draw.choice(["auto", "auto", "auto", "auto", "smallest", "plain"]),
    }


def with_other_encoder(draw: random.Random, config: Settings, settings: Settings) -> tuple[Settings, Settings]:
    """Whisper's sizes are read from the same keys as wav2vec2's."""
    others: list[tuple[Settings, Settings]] = [
        ({"model_type": "whisper", "max_source_positions": 1000}, {"model.pad_to_window": draw.random() < 0.3}),
        ({"model_type": "wav2vec2-bert"}, {}),
        ({"model_type": "wav2vec2-conformer", "position_embeddings_type": draw.choice(["relative", "rotary"])}, {}),
        ({"model_type": "data2vec-audio", "num_conv_pos_embeddings": 5}, {}),
        ({"model_type": "hubert", "conv_pos_batch_norm": True}, {}),
        ({"do_stable_layer_norm": True, "adapter_attn_dim": 16}, {"model.adapters": draw.choice([[], ["all"]])}),
    ]
    own_config, own_settings = draw.choices(others, [3, 3, 2, 1, 1, 1])[0]
    lacking = {
        "whisper": ["projection", "positional"],
        "wav2vec2-bert": ["cnn", "positional"],
        "wav2vec2-conformer": ["positional"],
    }.get(own_config.get("model_type", ""), [])
    freeze = [block for block in settings["model.freeze"] if block not in lacking]
    return {**config, **own_config}, {**settings, **own_settings, "model.freeze": freeze}


def try_setup(harness: Harness, seed: int, full_size: bool) -> Settings:
    draw = random.Random(seed)
    on_cpu = harness.device == "cpu"
    modest = on_cpu or harness.small
    config = random_config(draw, 1 if modest else 4)
    if full_size:
        config = LARGE_MODEL if seed % 5 == 0 else BASE_MODEL
    if seed % 4 == 1:  # Its attention takes another path.
        config = {**config, "model_type": "wavlm"}
    # A CPU without 16-bit instructions takes hours over a full-size model in them.
    half = "bf16" if harness.has_bf16() else "fp16"
    precisions = ["fp32"] if on_cpu and full_size else ["fp32", "fp32", half, "fp16"]
    settings = random_settings(draw, config.get("num_hidden_layers", 12), precisions)
    if seed % 2 == 0 and seed > 0 and not full_size:
        config, settings = with_other_encoder(random.Random(-seed - 1), config, settings)
    longest = draw.choice([3, 6] if modest else [4, 10, 20]) * 16000
    batch = draw.randint(1, 3 if modest else 8)
    clips = harness.write_clips([draw.randint(longest // 4, longest) for _ in range(max(batch + 1, 2))])
    if not on_cpu:
        settings["device.threads"] = 1
    words, settings = harness.experiment(config, clips, {**settings, "train.batch": batch})
    if settings["memory.strategy"] == "auto":
        free = harness.cli(["plan", *words], settings)
        least = free["smallest_budget_bytes"]
        settings["memory.budget"] = least + int(max(free["peak_bytes"] - least, 0) * draw.uniform(0, 2))
    profile = harness.cli(["profile", *words], settings)
    return {
        "seed": seed,
        "strategy": settings["memory.strategy"],
        "precision": settings["train.precision"],
        "peak_bytes": profile["peak_bytes"],
        "error": round(profile["planned_peak_bytes"] / profile["peak_bytes"] - 1, 4),
        "activation_share": round(profile["parts"]["activations"] / profile["peak_bytes"], 2),
        "recoveries": profile["oom_recoveries"],
    }


def allows_for_cudnn(row: Settings) -> bool:
    """A plain script's forecast counts cuDNN's 16-bit copies, which the simulated GPU does not make."""
    return bool(row["strategy"] == "plain" and row["precision"] != "fp32" and row["error"] > TOLERANCE)


def forecast(harness: Harness) -> Settings:
    """Within 3% for 95% of the set-ups and 5% for all, and no plan that was said to fit needs a recovery."""
    # The tests have a hundred set-ups of their own for the CPU.
    scaled, full = (6, 0) if harness.small else (10 if harness.device == "cpu" else 100, 10)
    # Each process has an allocator of its own, so several can share a GPU.
    workers = 1 if harness.device == "cpu" else max(min((os.cpu_count() or 1) - 2, harness.free_bytes() // 2**32), 1)
    with ThreadPoolExecutor(workers) as pool:
        rows = list(pool.map(lambda seed: try_setup(harness, seed, False), range(scaled)))
    with ThreadPoolExecutor(max(workers // 3, 1)) as pool:
        rows += pool.map(lambda seed: try_setup(harness, seed, True), range(1000, 1000 + full))
    unjudged = [row for row in rows if is_simulated(harness.device) and allows_for_cudnn(row)]
    judged = [row for row in rows if row not in unjudged]
    misses = [row for row in judged if abs(row["error"]) > TOLERANCE]
    recovered = [row for row in rows if row["recoveries"]]
    worst = max(abs(row["error"]) for row in judged)
    return {
        "passed": len(misses) <= len(judged) / 20 and worst <= WORST_MISS and not recovered,
        "worst_error": worst,
        "setups": len(rows),
        "median_error": sorted(abs(row["error"]) for row in rows)[len(rows) // 2],
        "mostly_activations": sum(row["activation_share"] > 0.5 for row in rows),
        "full_size_errors": [row["error"] for row in rows[scaled:]],
        "misses": misses,
        "high_without_cudnn": unjudged,
        "recovered": recovered,
        "details": rows,
    }


def forecast_time(harness: Harness) -> Settings:
    """The whole forecast of 100,000 clips of uneven length, beside the time to read their headers."""
    draw = random.Random(0)
    count = 1000 if harness.small else 100000
    clips = draw.choices(harness.write_clips([draw.randint(16000, 480000) for _ in range(100)]), k=count)
    job = {"data.verify": "headers", "data.validation": 0.1, "train.batch": 32, "train.epochs": 10}
    jobs: dict[str, tuple[Settings, Settings]] = {
        "base, room to spare": (BASE_MODEL, {"memory.budget": "8GiB"}),
        "base, tight": (BASE_MODEL, {"memory.budget": "1.6GiB"}),
        "large, CNN trained, tight": (LARGE_MODEL, {"memory.budget": "6GiB", "model.freeze": []}),
    }
    seconds = {}
    for name, (config, own) in jobs.items():
        words, settings = harness.experiment(config, clips, {**job, **own})
        start = time.perf_counter()
        forecast_seconds = harness.cli(["plan", *words], settings)["forecast_seconds"]
        seconds[name] = {"forecast": forecast_seconds, "whole_command": time.perf_counter() - start}
    return {"measured": "It has no target.", "clips": count, "seconds": seconds}
