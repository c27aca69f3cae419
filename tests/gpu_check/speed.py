"""Training speed beside Transformers, on the same device, shapes, clips and precision."""

import importlib.util
import json
import random
import time
from pathlib import Path

import torch
from harness import Harness, Settings, noise_clips

BATCH = 8
TAP = 10


def transformers_seconds(harness: Harness, lengths: list[int], precision: str) -> float:
    """The second epoch of a tuned script: cut at the tap, sorted by length, fused attention and fused AdamW."""
    import transformers

    config = transformers.Wav2Vec2Config.from_dict({**harness.model, "num_hidden_layers": TAP, "layerdrop": 0.0})
    model = transformers.Wav2Vec2ForSequenceClassification(config).to(harness.device).train()
    model.freeze_feature_encoder()
    optimizer = torch.optim.AdamW([weight for weight in model.parameters() if weight.requires_grad], 1e-4, fused=True)
    kind = torch.device(harness.device).type
    scaler = torch.amp.GradScaler(kind, enabled=precision == "fp16")
    half = torch.float16 if precision == "fp16" else torch.bfloat16
    clips = sorted(noise_clips(lengths), key=len)
    for _ in range(2):
        start = time.perf_counter()
        for first in range(0, len(clips), BATCH):
            audio = torch.nn.utils.rnn.pad_sequence(clips[first : first + BATCH], batch_first=True).to(harness.device)
            with torch.autocast(kind, half, enabled=precision != "fp32"):
                loss = model(audio, labels=torch.arange(len(audio), device=harness.device) % 2).loss
            scaler.scale(loss).backward()
            scaler.unscale_(optimizer)
            torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
            scaler.step(optimizer)
            scaler.update()
            optimizer.zero_grad()
        loss.item()  # Waits for the device.
    return time.perf_counter() - start


def speed(harness: Harness) -> Settings:
    """A measurement with no target: it passes if both sides train."""
    draw = random.Random(0)
    lengths = [draw.randint(20000, 72000) for _ in range(128 if harness.device != "cpu" else 2 * BATCH)]
    settings = {"model.taps": [TAP], "model.layerdrop": 0, "train.batch": BATCH, "train.epochs": 2}
    report = harness.train(harness.model, harness.write_clips(lengths), {**settings, "train.precision": "auto"})
    device = json.loads((Path(report["run"]) / "run.json").read_text())["devices"][0]
    epoch = report["epochs"][1]
    figures = {"device": device, "audio_seconds_per_second": epoch["audio_seconds"] / epoch["seconds"]}
    if importlib.util.find_spec("transformers") is None:
        return {"skipped": "Transformers is not installed, so only Headroom was timed.", **figures}
    peer = transformers_seconds(harness, lengths, device["precision"])
    return {
        "passed": report["skipped_steps"] < report["steps"],
        **figures,
        "transformers_audio_seconds_per_second": epoch["audio_seconds"] / peer,
        "ratio": peer / epoch["seconds"],
    }
