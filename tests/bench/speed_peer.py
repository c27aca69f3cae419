"""The Transformers side of the speed benchmark. It takes a job as JSON, and prints its times as JSON.

default: fp32, shuffled and padded batches, all layers.
tuned: cut at the tap, sorted by length, the job's precision, SDPA, fused AdamW. compiled: that, under torch.compile.
single: as tuned, one clip at a time; in training, with accumulation and checkpointing.
"""

import json
import math
import random
import sys
import time
import wave
from typing import Any

import numpy as np
import torch
import transformers
from transformers.models.wav2vec2.modeling_wav2vec2 import _compute_mask_indices, _sample_negative_indices

Job = dict[str, Any]


def read_clip(file: str) -> torch.Tensor:
    with wave.open(file) as sound:
        clip = torch.frombuffer(bytearray(sound.readframes(sound.getnframes())), dtype=torch.int16).float()
    return (clip - clip.mean()) / (clip.std() + 1e-7)


def load_model(job: Job) -> Any:
    if job["task"] == "pretrain":
        return transformers.Wav2Vec2ForPreTraining.from_pretrained(job["model"]).to(job["device"]).train()
    cut = {} if job["peer"] == "default" else {"num_hidden_layers": job["tap"], "attn_implementation": "sdpa"}
    model = transformers.Wav2Vec2ForSequenceClassification.from_pretrained(job["model"], **cut).to(job["device"])
    model.train(job["task"] != "predict")
    if job["peer"] == "single" and model.training:
        model.gradient_checkpointing_enable()
    model.freeze_feature_encoder()
    if job["frozen_layers"]:
        encoder = model.wav2vec2.encoder
        lower = [model.wav2vec2.feature_projection, encoder.pos_conv_embed, encoder.layer_norm, encoder.dropout]
        for block in [*lower, *encoder.layers[: job["frozen_layers"]]]:
            block.requires_grad_(False).eval()
    return model


def targets_of(model: Any, audio: torch.Tensor, task: str) -> dict[str, torch.Tensor]:
    if task != "pretrain":
        return {"labels": torch.arange(len(audio), device=audio.device) % 2}
    config = model.config
    shape = (len(audio), int(model._get_feat_extract_output_lengths(audio.shape[1])))
    mask = _compute_mask_indices(shape, config.mask_time_prob, config.mask_time_length, min_masks=2)
    negatives = _sample_negative_indices(shape, config.num_negatives, mask)
    return {
        "mask_time_indices": torch.tensor(mask, device=audio.device),
        "sampled_negative_indices": torch.tensor(negatives, device=audio.device, dtype=torch.long),
    }


def main(job: Job) -> None:
    transformers.logging.set_verbosity_error()
    torch.set_num_threads(job["threads"])
    for seed in (torch.manual_seed, random.seed, np.random.seed):
        seed(job["seed"])
    tuned = job["peer"] != "default"
    precision = job["precision"] if tuned else "fp32"
    kind = torch.device(job["device"]).type
    autocast = torch.autocast(kind, torch.float16 if precision == "fp16" else torch.bfloat16, precision != "fp32")
    model = load_model(job)
    forward = torch.compile(model, dynamic=True) if job["peer"] == "compiled" else model
    trained = [weight for weight in model.parameters() if weight.requires_grad]
    optimizer = torch.optim.AdamW(trained, 1e-5, fused=True if tuned else None)
    scaler = torch.amp.GradScaler(kind, enabled=precision == "fp16")
    files = list(job["clips"])  # They come sorted by length.

    def padded(own: list[str]) -> torch.Tensor:
        return torch.nn.utils.rnn.pad_sequence([read_clip(file) for file in own], batch_first=True).to(job["device"])

    def step(batch: list[str]) -> torch.Tensor:
        passes = [[file] for file in batch] if job["peer"] == "single" else [batch]
        for audio in map(padded, passes):
            with autocast:
                loss = forward(audio, **targets_of(model, audio, job["task"])).loss
            scaler.scale(loss / len(passes)).backward()
        scaler.unscale_(optimizer)
        torch.nn.utils.clip_grad_norm_(trained, 1.0)
        scaler.step(optimizer)
        scaler.update()
        optimizer.zero_grad()
        return loss

    def validate_and_save() -> None:
        model.eval()
        with torch.inference_mode(), autocast:
            for first in range(0, len(job["held_out"]), job["batch"]):
                audio = padded(job["held_out"][first : first + job["batch"]])
                forward(audio, **targets_of(model, audio, job["task"])).logits.cpu()
        model.train()
        model.save_pretrained(job["model"] + "-checkpoint")
        torch.save(optimizer.state_dict(), job["model"] + "-checkpoint/optimizer.pt")

    if job["held_out"]:  # Headroom's start-up checks have warmed the device up before its clock starts.
        step(files[: job["batch"]]).item()
    ready = time.time()
    epochs = []
    for _ in range(job["epochs"]):
        start = time.perf_counter()
        if not tuned:
            random.shuffle(files)
        if job["task"] == "predict":
            with torch.inference_mode(), autocast:
                last = [forward(padded([file])).logits.softmax(-1) for file in files][-1]
        else:
            last = [step(files[i : i + job["batch"]]).detach() for i in range(0, len(files), job["batch"])][-1]
        assert math.isfinite(last.sum().item())  # It waits for the device too.
        epochs.append(time.perf_counter() - start)
        if job["held_out"]:
            validate_and_save()
    print(json.dumps({"ready": ready, "ended": time.time(), "epochs": epochs}))


if __name__ == "__main__":
    main(json.loads(sys.argv[1]))
