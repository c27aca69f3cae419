"""Joins an encoder that Headroom exported to its heads, for one clip at a time."""

from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file
from transformers import AutoFeatureExtractor, AutoModel


class Head:
    def __init__(self, settings: dict[str, Any], weights: dict[str, torch.Tensor], config: Any) -> None:
        self.settings, self.weights, self.config = settings, weights, config

    def __call__(self, taps: list[torch.Tensor]) -> torch.Tensor:
        shares = self.weights.get("layer_weights", torch.ones(1)).softmax(0)
        frames = torch.einsum("t,tfh->fh", shares, torch.stack(taps))
        kind = self.settings["kind"]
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
        pooling = self.settings["pooling"]
        if pooling == "statistics":
            return torch.cat([frames.mean(0), (frames.var(0, correction=0) + 1e-7).sqrt()])
        if pooling == "attention":
            return (self.linear("pooling", frames).softmax(0) * frames).sum(0)
        return frames.amax(0) if pooling == "max" else frames.mean(0)

    def embed(self, frames: torch.Tensor) -> torch.Tensor:
        config = self.config
        kernels = getattr(config, "tdnn_kernel", [5, 3, 3, 1, 1])
        dilations = getattr(config, "tdnn_dilation", [1, 2, 3, 1, 1])
        for index in range(len(getattr(config, "tdnn_dim", kernels))):
            windows = frames.unfold(0, (kernels[index] - 1) * dilations[index] + 1, 1)[:, :, :: dilations[index]]
            frames = self.linear(f"tdnn.{index}.kernel", windows.transpose(1, 2).flatten(1)).relu()
        return self.linear("feature_extractor", torch.cat([frames.mean(0), frames.std(0)]))


def under(prefix: str, entries: dict[str, Any]) -> dict[str, Any]:
    return {name.removeprefix(prefix): value for name, value in entries.items() if name.startswith(prefix)}


class JoinedModel:
    def __init__(self, folder: str | Path) -> None:
        self.extractor: Any = AutoFeatureExtractor.from_pretrained(folder)
        self.encoder: Any = AutoModel.from_pretrained(folder).eval().requires_grad_(False)
        self.weights = load_file(Path(folder) / "head.safetensors")
        config = self.encoder.config
        self.settings = config.headroom
        first = {**under("task.", self.settings), "taps": self.settings["model.taps"]}
        self.heads = {first.get("name", "main"): Head(first, self.weights, config)}
        for name, settings in self.settings.get("heads", {}).items():
            self.heads[name] = Head(settings, under(f"heads.{name}.", self.weights), config)

    def __call__(self, samples: Any) -> torch.Tensor:
        """Logits of classes, a regression's numbers or an embedding. For CTC and pretraining, a row for each frame."""
        return next(iter(self.every_head(samples).values()))

    def every_head(self, samples: Any) -> dict[str, torch.Tensor]:
        """The same of each head, by its name. `settings["head_labels"]` names the outputs of those after the first."""
        inputs = self.extractor(samples, sampling_rate=self.extractor.sampling_rate, return_tensors="pt")
        output = self.encoder(inputs.input_values, output_hidden_states=True)
        return {name: head(self.read_taps(output, head.settings["taps"])) for name, head in self.heads.items()}

    def read_taps(self, output: Any, taps: list[int]) -> list[torch.Tensor]:
        """The highest is read as a model cut there would give it."""
        states = [output.hidden_states[tap][0] for tap in taps[:-1]]
        if taps[-1] == self.encoder.config.num_hidden_layers:
            return [*states, output.last_hidden_state[0]]
        top = output.hidden_states[taps[-1]][0]
        norm = self.settings.get("final_norm")
        return [*states, self.encoder.get_submodule(norm)(top) if norm else top]
