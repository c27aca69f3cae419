"""Makes models and clips, and runs headroom-cli on them. It needs torch and nothing else."""

import itertools
import json
import struct
import subprocess
import wave
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch

Settings = dict[str, Any]

BASE_MODEL: Settings = {"model_type": "wav2vec2"}
LARGE_MODEL: Settings = {
    **BASE_MODEL,
    "hidden_size": 1024,
    "num_hidden_layers": 24,
    "num_attention_heads": 16,
    "intermediate_size": 4096,
    "conv_bias": True,
    "feat_extract_norm": "layer",
    "do_stable_layer_norm": True,
}
SMALL_MODEL: Settings = {
    **BASE_MODEL,
    "conv_dim": [32] * 7,
    "hidden_size": 64,
    "num_attention_heads": 4,
    "intermediate_size": 128,
    "num_conv_pos_embeddings": 16,
    "num_conv_pos_embedding_groups": 4,
}


def is_simulated(device: str) -> bool:
    """The simulator's GPUs say so in their names. Their times are the host's."""
    return device != "cpu" and bool(torch.cuda.get_device_name(device).startswith("Simulated"))


def read_tensors(file: Path) -> dict[str, torch.Tensor]:
    data = bytearray(file.read_bytes())
    start = 8 + struct.unpack_from("<Q", data)[0]
    header = json.loads(data[8:start])
    del header["__metadata__"]
    values = torch.frombuffer(data, dtype=torch.float32, offset=start)
    spans = {name: [offset // 4 for offset in entry["data_offsets"]] for name, entry in header.items()}
    return {name: values[first:last].view(header[name]["shape"]) for name, (first, last) in spans.items()}


def events_of(run: Path) -> list[Settings]:
    """The whole lines so far."""
    file = run / "events.jsonl"
    return [json.loads(line) for line in file.read_text().split("\n")[:-1]] if file.exists() else []


def noise_clips(lengths: list[int]) -> list[torch.Tensor]:
    generator = torch.Generator().manual_seed(0)
    return [torch.randn(length, generator=generator).mul(0.1) for length in lengths]


@dataclass
class Harness:
    build: Path
    scratch: Path
    device: str
    small: bool
    real_clips: list[Path]
    names: Iterator[int] = field(default_factory=itertools.count)

    @property
    def model(self) -> Settings:
        return SMALL_MODEL if self.small else BASE_MODEL

    def new_path(self, suffix: str = "") -> Path:
        return self.scratch / f"{next(self.names)}{suffix}"

    def free_bytes(self) -> int:
        return int(torch.cuda.mem_get_info(self.device)[0])

    def has_bf16(self) -> bool:
        return self.device == "cpu" or bool(torch.cuda.get_device_capability(self.device)[0] >= 8)

    def write_model(self, config: Settings) -> Path:
        file = self.new_path(".json")
        file.write_text(json.dumps(config))
        return file

    def write_clips(self, lengths: list[int]) -> list[Path]:
        files = [self.new_path(".wav") for _ in lengths]
        for file, clip in zip(files, noise_clips(lengths), strict=True):
            with wave.open(str(file), "wb") as sound:
                sound.setparams((1, 2, 16000, 0, "NONE", ""))
                data = bytearray(2 * len(clip))
                torch.frombuffer(data, dtype=torch.int16).copy_(clip.mul(32767))
                sound.writeframes(data)
        return files

    def command(self, words: list[str | Path], settings: Settings) -> list[str | Path]:
        """For the device under test, unless the settings name another."""
        settings = {"device.use": self.device, **settings}
        assignments = [f"--set={key}={json.dumps(value)}" for key, value in settings.items()]
        return [self.build / "bin/headroom-cli", *words, *assignments, "--json"]

    def cli(self, words: list[str | Path], settings: Settings, status: int = 0) -> Settings:
        done = subprocess.run(self.command(words, settings), capture_output=True, text=True, check=False)
        if done.returncode != status:
            raise RuntimeError(f"{words[0]} exited with {done.returncode}, not {status}: {done.stderr[-2000:]}")
        report: Settings = json.loads(done.stdout)
        return report

    def experiment(self, config: Settings, clips: list[Path], settings: Settings) -> tuple[list[str | Path], Settings]:
        """A command's words and settings for one epoch of one step in fp32, unless the settings say otherwise."""
        table, experiment = self.new_path(".tsv"), self.new_path(".toml")
        table.write_text("path\tlabel\n" + "".join(f"{clip}\t{i % 2}\n" for i, clip in enumerate(clips)))
        experiment.touch()
        defaults = {
            "data.source": str(table),
            "data.validation": 0,
            "model.source": str(self.write_model(config)),
            "model.freeze": ["cnn"],  # The random weights stand for pretrained ones.
            "train.batch": len(clips),
            "train.epochs": 1,
            "train.precision": "fp32",
        }
        return [experiment], {**defaults, **settings}

    def train(self, config: Settings, clips: list[Path], settings: Settings, status: int = 0) -> Settings:
        words, settings = self.experiment(config, clips, settings)
        return self.cli(["train", *words, "--out", self.new_path()], settings, status)
