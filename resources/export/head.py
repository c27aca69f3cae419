"""Joins an encoder that Headroom exported to its heads, for one clip at a time."""

from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file
from transformers import AutoConfig, AutoFeatureExtractor, AutoModel
from transformers.models.whisper.modeling_whisper import WhisperEncoder


class Head:
    def __init__(
        self, settings: dict[str, Any], weights: dict[str, torch.Tensor], config: Any, adapter: Any = None
    ) -> None:
        self.settings, self.weights, self.config, self.adapter = settings, weights, config, adapter

    def __call__(self, taps: list[torch.Tensor]) -> torch.Tensor:
        shares = self.weights.get("layer_weights", torch.ones(1)).softmax(0)
        frames = torch.einsum("t,tfh->fh", shares, torch.stack(taps))
        frames = self.adapter(frames) if self.adapter else frames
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


def take_output_adapter(encoder: Any) -> Any:
    """It reads one head's mix of the taps, so it must run apart from the encoder. None if there is none."""
    adapter, feed_forward = getattr(encoder, "adapter", None), getattr(encoder, "intermediate_ffn", None)
    if adapter is None:
        return None
    encoder.adapter = encoder.intermediate_ffn = None
    return lambda frames: adapter((frames + 0.5 * feed_forward(frames) if feed_forward else frames)[None])[0]


def under(prefix: str, entries: dict[str, Any]) -> dict[str, Any]:
    return {name.removeprefix(prefix): value for name, value in entries.items() if name.startswith(prefix)}


class JoinedModel:
    def __init__(self, folder: str | Path) -> None:
        self.extractor: Any = AutoFeatureExtractor.from_pretrained(folder)
        self.kind = AutoConfig.from_pretrained(folder).model_type
        loader: Any = WhisperEncoder if self.kind == "whisper" else AutoModel
        self.encoder: Any = loader.from_pretrained(folder).eval().requires_grad_(False)
        self.weights = load_file(Path(folder) / "head.safetensors")
        config = self.encoder.config
        self.settings = config.headroom
        first = {**under("task.", self.settings), "taps": self.settings["model.taps"]}
        self.heads = {first.get("name", "main"): Head(first, self.weights, config, take_output_adapter(self.encoder))}
        for name, settings in self.settings.get("heads", {}).items():
            self.heads[name] = Head(settings, under(f"heads.{name}.", self.weights), config)

    def __call__(self, samples: Any) -> torch.Tensor:
        """Logits of classes, a regression's numbers or an embedding. For CTC and pretraining, a row for each frame."""
        return next(iter(self.every_head(samples).values()))

    def every_head(self, samples: Any) -> dict[str, torch.Tensor]:
        """The same of each head, by its name. `settings["head_labels"]` names the outputs of those after the first."""
        output = self.encode(samples)
        return {name: head(self.read_taps(output, head.settings["taps"])) for name, head in self.heads.items()}

    def encode(self, samples: Any) -> Any:
        def extract(**options: Any) -> Any:
            inputs = self.extractor(samples, sampling_rate=self.extractor.sampling_rate, return_tensors="pt", **options)
            return inputs[self.extractor.model_input_names[0]]

        if self.kind != "whisper":  # w2v-BERT's extractor would add a frame of padding to some clips.
            return self.encoder(extract(pad_to_multiple_of=None), output_hidden_states=True)
        config, table = self.encoder.config, self.encoder.embed_positions
        hop = 2 * self.extractor.hop_length
        if len(samples) > hop * table.num_embeddings:
            raise ValueError(f"Whisper takes at most {hop * table.num_embeddings} samples. Cut the clip into windows.")
        frames = table.num_embeddings if self.settings["model.pad_to_window"] else -(-len(samples) // hop)
        # Transformers' encoder wants as many frames as it has positions, so it gets only the first of those.
        config.max_source_positions = frames
        self.encoder.embed_positions = torch.nn.Embedding(frames, config.d_model, _weight=table.weight[:frames])
        try:
            with torch.no_grad():
                return self.encoder(extract(max_length=frames * hop), output_hidden_states=True)
        finally:
            config.max_source_positions, self.encoder.embed_positions = table.num_embeddings, table

    def read_taps(self, output: Any, taps: list[int]) -> list[torch.Tensor]:
        """The highest is read as a model cut there would give it."""
        states = [output.hidden_states[tap][0] for tap in taps[:-1]]
        if taps[-1] == self.encoder.config.num_hidden_layers:
            return [*states, output.last_hidden_state[0]]
        top = output.hidden_states[taps[-1]][0]
        norm = self.settings.get("final_norm")
        return [*states, self.encoder.get_submodule(norm)(top) if norm else top]
