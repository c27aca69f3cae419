"""Joins an encoder that Headroom exported to its head, for one clip at a time."""

from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file
from transformers import AutoFeatureExtractor, AutoModel


class JoinedModel:
    def __init__(self, folder: str | Path) -> None:
        self.extractor: Any = AutoFeatureExtractor.from_pretrained(folder)
        self.encoder: Any = AutoModel.from_pretrained(folder).eval().requires_grad_(False)
        self.weights = load_file(Path(folder) / "head.safetensors")
        self.settings = self.encoder.config.headroom

    def __call__(self, samples: Any) -> torch.Tensor:
        """Logits of classes, a regression's numbers or an embedding. For CTC and pretraining, a row for each frame."""
        inputs = self.extractor(samples, sampling_rate=self.extractor.sampling_rate, return_tensors="pt")
        output = self.encoder(inputs.input_values, output_hidden_states=True)
        lower = [output.hidden_states[tap][0] for tap in self.settings["model.taps"][:-1]]
        shares = self.weights.get("layer_weights", torch.ones(1)).softmax(0)
        frames = torch.einsum("t,tfh->fh", shares, torch.stack([*lower, output.last_hidden_state[0]]))
        kind = self.settings["task.kind"]
        if kind in ("ctc", "phones", "pretrain"):
            return self.linear("project_hid" if kind == "pretrain" else "lm_head", frames)
        if "projector.weight" in self.weights:
            frames = self.linear("projector", frames)
        if kind == "speaker":
            return self.embed(frames)
        if "classifier.dense.weight" in self.weights:
            return self.linear("classifier.out_proj", self.linear("classifier.dense", self.pool(frames)).tanh())
        return self.linear("classifier", self.pool(frames))

    def linear(self, name: str, inputs: torch.Tensor) -> torch.Tensor:
        return torch.nn.functional.linear(inputs, self.weights[f"{name}.weight"], self.weights.get(f"{name}.bias"))

    def pool(self, frames: torch.Tensor) -> torch.Tensor:
        pooling = self.settings["task.pooling"]
        if pooling == "statistics":
            return torch.cat([frames.mean(0), (frames.var(0, correction=0) + 1e-7).sqrt()])
        if pooling == "attention":
            return (self.linear("pooling", frames).softmax(0) * frames).sum(0)
        return frames.amax(0) if pooling == "max" else frames.mean(0)

    def embed(self, frames: torch.Tensor) -> torch.Tensor:
        config = self.encoder.config
        kernels = getattr(config, "tdnn_kernel", [5, 3, 3, 1, 1])
        dilations = getattr(config, "tdnn_dilation", [1, 2, 3, 1, 1])
        for index in range(len(getattr(config, "tdnn_dim", kernels))):
            windows = frames.unfold(0, (kernels[index] - 1) * dilations[index] + 1, 1)[:, :, :: dilations[index]]
            frames = self.linear(f"tdnn.{index}.kernel", windows.transpose(1, 2).flatten(1)).relu()
        return self.linear("feature_extractor", torch.cat([frames.mean(0), frames.std(0)]))
