"""The encoders and heads other than wav2vec2's classifier."""

from checks import REFERENCE, gradient_of, relative_gap
from forecast import TOLERANCE
from harness import SMALL_MODEL, Harness, Settings

# The table's one column, of 0 and 1, serves as class, number, speaker and transcript.
OWN: Settings = {"task.targets": ["label"]}
# These have more to a layer, or to their positional convs.
SHALLOW: dict[str, Settings] = {
    "wav2vec2-bert": {"num_hidden_layers": 3},
    "wav2vec2-conformer": {"num_hidden_layers": 3},
    "data2vec-audio": {"num_hidden_layers": 3, "num_conv_pos_embeddings": 3},
}
CASES: dict[str, tuple[str, Settings]] = {
    "adapters": ("wavlm", {"model.lora": "all", "task.pooling": "attention", "task.head": "dense_tanh"}),
    "concordance": ("hubert", {**OWN, "task.kind": "regress", "task.loss": "concordance", "task.pooling": "max"}),
    "speaker": ("unispeech-sat", {**OWN, "task.kind": "speaker"}),
    "ctc": ("wavlm", {**OWN, "task.kind": "ctc"}),
    "pretrain": ("wav2vec2", {"task.kind": "pretrain", "model.time_mask": 0.65}),
    "whisper": ("whisper", {}),
    "w2v-bert": ("wav2vec2-bert", {**OWN, "task.kind": "ctc", "model.output_adapter": True, "model.freeze": []}),
    "conformer": ("wav2vec2-conformer", {}),
    "data2vec": ("data2vec-audio", {}),
}


def tasks(harness: Harness) -> Settings:
    """A small model's gradient against the CPU's, and the forecast against the allocator's count."""
    clips = harness.write_clips([5200, 7000, 16000, 45000])
    long_clips = clips if harness.small else harness.write_clips([80000, 120000, 160000])
    gaps, errors = {}, {}
    for name, (family, settings) in CASES.items():
        if harness.small and name in ("conformer", "data2vec"):  # They add little to w2v-BERT and wav2vec2.
            continue
        # CUDA's attention draws a mask of its own. Every other draw is the same on every device.
        config = {
            **SMALL_MODEL,
            "model_type": family,
            "attention_dropout": 0,
            "layerdrop": 0,
            **SHALLOW.get(family, {}),
        }
        expected = gradient_of(harness, config, clips, {**settings, **REFERENCE})
        gaps[name] = relative_gap(gradient_of(harness, config, clips, settings), expected)
        words, settings = harness.experiment(
            {**harness.model, "model_type": family, **SHALLOW.get(family, {})}, long_clips, settings
        )
        profile = harness.cli(["profile", *words], settings)
        errors[name] = profile["planned_peak_bytes"] / profile["peak_bytes"] - 1
    passed = all(gap <= 1e-4 for gap in gaps.values()) and all(abs(error) <= TOLERANCE for error in errors.values())
    return {"passed": passed, "gaps": gaps, "forecast_errors": errors}
