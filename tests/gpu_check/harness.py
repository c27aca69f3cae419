"""Makes models and clips, and runs headroom-cli on them. It needs torch and nothing else."""

import json
import struct
import subprocess
import wave
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

Settings = dict[str, Any]

BASE_MODEL: Settings = {"model_type": "wav2vec2"}
SMALL_MODEL: Settings = {
    **BASE_MODEL,
    "conv_dim": [32] * 7,
    "hidden_size": 64,
    "num_attention_heads": 4,
    "intermediate_size": 128,
    "num_conv_pos_embeddings": 16,
    "num_conv_pos_embedding_groups": 4,
}


def read_tensors(file: Path) -> dict[str, torch.Tensor]:
    data = bytearray(file.read_bytes())
    start = 8 + struct.unpack_from("<Q", data)[0]
    header = json.loads(data[8:start])
    del header["__metadata__"]
    values = torch.frombuffer(data, dtype=torch.float32, offset=start)
    spans = {name: [offset // 4 for offset in entry["data_offsets"]] for name, entry in header.items()}
    return {name: values[first:last].view(header[name]["shape"]) for name, (first, last) in spans.items()}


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
    names_taken: int = 0

    @property
    def model(self) -> Settings:
        return SMALL_MODEL if self.small else BASE_MODEL

    def new_path(self, suffix: str = "") -> Path:
        self.names_taken += 1
        return self.scratch / f"{self.names_taken}{suffix}"

    def write_model(self, config: Settings) -> Path:
        file = self.new_path(".json")
        file.write_text(json.dumps(config))
        return file

    def write_clips(self, lengths: list[int]) -> list[Path]:
        files = [self.new_path(".wav") for _ in lengths]
        for file, clip in zip(files, noise_clips(lengths), strict=True):
            with wave.open(str(file), "wb") as sound:
                sound.setparams((1, 2, 16000, 0, "NONE", ""))
                sound.writeframes(struct.pack(f"<{len(clip)}h", *clip.mul(32767).short().tolist()))
        return files

    def cli(self, words: list[str | Path], settings: Settings, status: int = 0) -> Settings:
        """Runs a command on the device under test, unless the settings name another."""
        settings = {"device.use": self.device, **settings}
        assignments = [f"--set={key}={json.dumps(value)}" for key, value in settings.items()]
        command = [self.build / "bin/headroom-cli", *words, *assignments, "--json"]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        if done.returncode != status:
            raise RuntimeError(f"{words[0]} exited with {done.returncode}, not {status}: {done.stderr[-2000:]}")
        report: Settings = json.loads(done.stdout)
        return report

    def train(self, config: Settings, clips: list[Path], settings: Settings, status: int = 0) -> Settings:
        """Trains in fp32 for one epoch of one step, unless the settings say otherwise."""
        table, experiment = self.new_path(".tsv"), self.new_path(".toml")
        table.write_text("path\tlabel\n" + "".join(f"{clip}\t{i % 2}\n" for i, clip in enumerate(clips)))
        experiment.touch()
        defaults = {
            "data.source": str(table),
            "data.validation": 0,
            "model.source": str(self.write_model(config)),
            "train.batch": len(clips),
            "train.epochs": 1,
            "train.precision": "fp32",
        }
        return self.cli(["train", experiment, "--out", self.new_path()], {**defaults, **settings}, status)
