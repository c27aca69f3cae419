"""What the speed benchmark runs, and on which clips."""

import random
import wave
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch

Settings = dict[str, Any]
# Ratios to a peer, by the peer and the figure. None is a measurement with no target.
Targets = dict[tuple[str, str], float | None]

RATE = 16000
PRETRAINING: Settings = {
    "conv_kernel": [6, 3, 3, 2, 2, 2, 2],
    "conv_stride": [3, 2, 2, 2, 2, 2, 2],
    "mask_time_prob": 0.2,
    "mask_time_length": 2,
}


@dataclass(frozen=True)
class Work:
    """Both sides read `config` over wav2vec2 base's. In a `whole` run, each epoch ends with validation and a save."""

    targets: Targets
    on_hopper: Targets = field(default_factory=dict)
    on_simulator: Targets = field(default_factory=dict)
    whole: bool = False
    task: str = "classify"
    batch: int = 8
    epochs: int = 2
    frozen_layers: int = 0
    always_fp32: bool = False
    clip_seconds: int = 0
    config: Settings = field(default_factory=dict)
    settings: Settings = field(default_factory=dict)

    def targets_on(self, gpu: str | None) -> Targets:
        """`gpu` is None for the CPU. Any GPU but an H100 or H200 is bound by the arithmetic that both sides must do."""
        if gpu is None:
            return self.targets
        measured: Targets = dict.fromkeys([*self.targets, *self.on_hopper])
        if gpu.startswith("Simulated"):
            return {**measured, **self.on_simulator}
        return {**measured, **self.on_hopper} if "H100" in gpu or "H200" in gpu else measured


WORKS = {
    "fine_tune": Work(
        {("tuned", "later"): 2, ("default", "later"): 6, ("tuned", "first"): 1.5, ("tuned", "launch"): 5},
        on_hopper={("tuned", "later"): 3},
        on_simulator={("tuned", "later"): 4},
    ),
    "whole_run": Work({("tuned", "whole"): None}, on_hopper={("tuned", "whole"): 3}, whole=True, epochs=3),
    "long_batches": Work({}, on_hopper={("tuned", "later"): 1.3}, clip_seconds=25),
    "fp32": Work({("tuned", "later"): 1.5}, always_fp32=True),
    "top_layers": Work({("tuned", "later"): 4}, frozen_layers=8, config={"mask_time_prob": 0.0, "layerdrop": 0.0}),
    "long_clips": Work({("single", "later"): 2}, batch=2, clip_seconds=25, settings={"memory.budget": "2GiB"}),
    "pretraining": Work({("tuned", "later"): 1.5}, task="pretrain", config=PRETRAINING),
    "predict": Work({("single", "first"): 1.5}, task="predict", epochs=1),
    "predict_fp32": Work({("single", "first"): 1.5}, task="predict", epochs=1, always_fp32=True),
}


def read_corpus(table: Path | None) -> list[torch.Tensor]:
    """The clips of a table's first column. Without one, noise with lengths spread as EmoDB's are."""
    if table is None:
        draw = random.Random(0)
        seconds = [min(max(draw.lognormvariate(0.96, 0.35), 1.2), 9.0) for _ in range(535)]
        noise = torch.randn(9 * RATE + len(seconds), generator=torch.Generator().manual_seed(0)).mul(0.1)
        return [noise[i : i + int(own * RATE)] for i, own in enumerate(seconds)]
    import soundfile

    clips = []
    try:
        for number, row in enumerate(table.read_text().splitlines()[1:], 2):
            samples, rate = soundfile.read(table.parent / row.split("	")[0], dtype="float32")
            if rate != RATE or samples.ndim != 1:
                raise SystemExit(f"{table}, line {number}: the clip is not mono at {RATE} Hz. Convert it first.")
            clips.append(torch.from_numpy(samples))
    except (OSError, UnicodeError, soundfile.LibsndfileError) as error:
        raise SystemExit(f"{table}: {error} Give a TSV with a header, and audio files in its first column.") from error
    if len(clips) < Work.batch:
        raise SystemExit(f"{table}: has {len(clips)} clips. Give at least {Work.batch}.")
    return clips


def chosen_clips(corpus: list[torch.Tensor], work: Work, batches: int) -> list[torch.Tensor]:
    """Whole batches of the sorted corpus, evenly spaced, so that a sorting peer pads no more than on all of it."""
    if work.clip_seconds:
        return list(torch.cat(corpus).split(work.clip_seconds * RATE)[: work.batch * max(batches // 4, 1)])
    ordered = sorted(corpus, key=len)
    whole = len(ordered) // work.batch
    batches = min(batches, whole)
    firsts = [work.batch * int((i + 0.5) * whole / batches) for i in range(batches)]
    return [clip for first in firsts for clip in ordered[first : first + work.batch]]


def write_clip(file: Path, clip: torch.Tensor) -> None:
    data = bytearray(2 * len(clip))
    torch.frombuffer(data, dtype=torch.int16).copy_(clip.clamp(-1, 1).mul(32767))
    with wave.open(str(file), "wb") as sound:
        sound.setparams((1, 2, RATE, 0, "NONE", ""))
        sound.writeframes(data)


def product_flops(config: Settings, work: Work, tap: int, samples: int, first_epoch: bool) -> float:
    """Of the matmuls that one clip needs, on average over LayerDrop, with none done twice. No head counts."""
    frames, inputs, cnn = samples, 1, 0
    for width, kernel, stride in zip(config["conv_dim"], config["conv_kernel"], config["conv_stride"], strict=True):
        frames = (frames - kernel) // stride + 1
        cnn += frames * inputs * kernel * width
        inputs = width
    hidden = config["hidden_size"]
    positional = hidden * config["num_conv_pos_embeddings"] // config["num_conv_pos_embedding_groups"]
    below = frames * hidden * (inputs + positional)
    layer = frames * hidden * (4 * hidden + 2 * config["intermediate_size"] + 2 * frames)
    kept = 1 - config["layerdrop"]
    if work.task == "predict":
        return float(2 * (cnn + below + tap * layer))
    if work.task == "pretrain":
        return float(6 * (cnn + below + config["num_hidden_layers"] * kept * layer))
    frozen = cnn + (below + work.frozen_layers * layer if work.frozen_layers else 0)
    learning = (tap - work.frozen_layers) * kept * layer + (0 if work.frozen_layers else below)
    return float(6 * learning + (2 * frozen if first_epoch else 0))
