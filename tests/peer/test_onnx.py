"""ONNX Runtime on an export, against what Headroom itself gives for the same audio."""

import itertools
import json
import os
import subprocess
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
import soundfile
import torch
import transformers
from safetensors.torch import load_file
from small_models import LAYER_CNN, PRE_NORM, gap, make_model, read_input, write_clips
from test_encoders import BERT, CONFORMER, EncoderStudy
from test_tasks import ENCODERS, NUMBERS, TEXTS

FULL = bool(os.environ.get("HEADROOM_FULL"))
# The shortest that a speaker head takes, an odd one, and one with more frames than WavLM's buckets tell apart.
LENGTHS = [5360, 12345, 47999]
HEADS = {
    "label": {},
    "tags": {"kind": "multilabel"},
    "number": {"kind": "regress"},
    "voice": {"kind": "speaker", "targets": ["label"]},
}
POOLED = list(itertools.product(["projector", "linear", "dense_tanh"], ["mean", "statistics", "max", "attention"]))


class OnnxStudy(EncoderStudy):
    encoders = {
        **{name: ENCODERS[name] for name in ("wav2vec2", "hubert", "wavlm", "unispeech-sat")},
        **EncoderStudy.encoders,
        "wavlm-large": ("WavLM", dict(ENCODERS["wavlm-large"][1], hidden_act="gelu_new")),
        "whisper-padded": EncoderStudy.encoders["whisper"],
    }


class Exported:
    def __init__(self, headroom, source, folder, *options, settings=None):
        self.report = headroom("export", source, folder, "--format", "onnx", *options, settings=settings)
        onnx.checker.check_model(folder / "model.onnx", full_check=True)
        self.session = onnxruntime.InferenceSession(folder / "model.onnx")
        self.metadata = self.session.get_modelmeta().custom_metadata_map
        self.about = json.loads(self.metadata["outputs"])
        assert [own.name for own in self.session.get_outputs()] == list(self.about) == self.report["outputs"]
        assert [(own.name, own.shape) for own in self.session.get_inputs()] == [("audio", [1, "samples"])]

    def __call__(self, clip):
        outputs = self.session.run(None, {"audio": soundfile.read(clip, dtype="float32")[0][None]})
        for declared, output in zip(self.session.get_outputs(), outputs, strict=True):
            assert (len(declared.shape), declared.shape[-1]) == (output.ndim, output.shape[-1])
        return {name: torch.from_numpy(output[0]) for name, output in zip(self.about, outputs, strict=True)}


def transcript_of(logits, about):
    """From the metadata alone, as the manual has it."""
    best = [own for own, _ in itertools.groupby(logits.argmax(1).tolist()) if own != about["blank"]]
    tokens = [about["labels"][own] for own in best]
    parts = [about["space"] if token == about["word_delimiter"] else token for token in tokens]
    text = about["separator"].join(filter(None, parts)).strip()
    return text.lower() if about["lower_case"] else text


def gap_to_prediction(output, about, prediction):
    """Probabilities go back to logits, where a small one cannot hide an error."""
    if about["task"] in ("ctc", "phones"):
        assert transcript_of(output, about) == prediction["label"]
        return 0
    if about["task"] == "speaker":
        return gap(output, torch.tensor(prediction["embedding"]))
    assert about["labels"] == list(prediction["scores"])
    ours = torch.tensor(list(prediction["scores"].values()), dtype=torch.float64)
    if about["task"] == "classify":
        return gap(output.log_softmax(0), ours.log())
    if about["task"] == "multilabel":
        chosen = output.sigmoid() > torch.tensor(about["thresholds"])
        assert list(itertools.compress(about["labels"], chosen)) == prediction["labels"]
        return gap(output.clamp(max=6), ours.logit().clamp(max=6))  # Nearer to 1, fp32 has rounded the probability.
    return gap(output, ours)


def gaps_to_predict(headroom, source, exported, clips, settings=None):
    predictions = headroom("predict", source, *clips, settings=settings)["predictions"]
    gaps = []
    for clip, prediction in zip(clips, predictions, strict=True):
        for name, output in exported(clip).items():
            about = exported.about[name]
            own = prediction["heads"][about["head"]] if len(exported.about) > 1 else prediction
            gaps.append(gap_to_prediction(output, about, own))
    return gaps


def top_states(headroom, source, clips, file):
    (tap,) = headroom("features", source, *clips, "--out", file)["taps"]
    return [load_file(file)[f"{index}/{tap}"] for index in range(len(clips))]


def require_close(gaps):
    print(f"largest gap {np.max(gaps):.1e}")
    assert np.max(gaps) <= 1e-4


def new_clips(folder, lengths):
    (folder / "new").mkdir()
    return write_clips(folder / "new", lengths)


def train_every_head(study, first, forms, settings):
    """One large step of the heads alone, which leaves outputs that depend on the clip."""
    cells = zip(study.clips, TEXTS, "abca", ["x;y", "y", "z", "x"], NUMBERS[:, 0].tolist(), strict=True)
    rows = [",".join(map(str, own)) for own in cells]
    (study.folder / "clips.csv").write_text("\n".join(["path,text,label,tags,number", *rows]))
    heads = {
        name: {**own, "taps": taps}
        for (name, own), taps in zip(HEADS.items(), ([0, 2], [1], [1, 2, 3], [3]), strict=True)
    }
    for name, (head, pooling) in zip(("label", "tags", "number"), forms, strict=True):
        heads[name].update(head=head, pooling=pooling)
    settings = {f"heads.{name}.{key}": value for name, own in heads.items() for key, value in own.items()} | settings
    study.train({"task.kind": first, "task.targets": ["text"], "train.learning_rate": 0.05, **settings})


@pytest.mark.parametrize(
    ("place", "encoder", "first"),
    [
        (place, encoder, first)
        for place, encoder in enumerate(OnnxStudy.encoders)
        for first in (["ctc", "phones"] if FULL else ["phones" if place % 3 == 1 else "ctc"])
    ],
)
def test_every_encoder_with_a_head_for_each_task(headroom, tmp_path, place, encoder, first):
    study = OnnxStudy(headroom, tmp_path, encoder, "ctc", "Model" if encoder.startswith("whisper") else None)
    forms = [POOLED[(place + 5 * own) % len(POOLED)] for own in range(3)]
    train_every_head(study, first, forms, {"model.pad_to_window": encoder == "whisper-padded" or "auto"})
    exported = Exported(headroom, tmp_path / "run", tmp_path / "onnx")
    assert list(exported.about) == ["logits", *sorted(HEADS)]
    clips = new_clips(tmp_path, LENGTHS)
    gaps = gaps_to_predict(headroom, tmp_path / "run", exported, clips)

    # `predict` gives only a transcript, so the frames' logits are made from `features` and the stored output layer.
    weights = study.stored("model")
    if getattr(study.model.config, "add_adapter", False):  # `features` ends before it.
        own = {name: weight for name, weight in weights.items() if "lm_head" not in name}
        study.model.load_state_dict(own, strict=False)
        with torch.no_grad():
            states = [study.model.base_model(read_input(tmp_path / "model", clip))[0][0] for clip in clips]
    else:
        states = top_states(headroom, tmp_path / "run", clips, tmp_path / "f.safetensors")
    for clip, state in zip(clips, states, strict=True):
        gaps.append(gap(exported(clip)["logits"], state @ weights["lm_head.weight"].T + weights["lm_head.bias"]))
    require_close(gaps)


@pytest.mark.parametrize(
    ("encoder", "task", "settings"),
    [
        ("wav2vec2", "speaker", {"data.max_clip_seconds": 1.0}),
        ("conformer", "classify", {"data.max_clip_seconds": 0.7, "model.lora": "all", "model.lora_targets": "all"}),
        ("whisper", "regress", {"model.pad_to_window": True}),
    ],
)
def test_a_long_clip_is_trimmed_and_read_in_the_windows_of_predict(headroom, tmp_path, encoder, task, settings):
    study = OnnxStudy(headroom, tmp_path, encoder, task)
    study.train({"data.trim_silence": 30, "train.max_steps": 2, **settings})
    exported = Exported(headroom, tmp_path / "run", tmp_path / "onnx")
    window = int(exported.metadata["window_samples"])
    assert window == 16000 * settings.get("data.max_clip_seconds", 3)
    clips = new_clips(tmp_path, [window, window + 1, 3 * window + 2, 3 * window + 77, 9000, 9000])
    for clip, shape in zip(clips[3:], ([0, 0, 3, 0.1, 1, 0], [0] * 30 + [1], [0]), strict=True):
        samples = soundfile.read(clip)[0]
        loudness = np.repeat(shape, len(samples) // len(shape) + 1)[: len(samples)] + 1e-3
        soundfile.write(clip, samples * loudness, 16000, "FLOAT")
    require_close(gaps_to_predict(headroom, tmp_path / "run", exported, clips))

    card = (tmp_path / "onnx/README.md").read_text()
    names = {"folder": tmp_path / "onnx", "samples": soundfile.read(clips[0], dtype="float32")[0]}
    exec(card.split("```python")[1].split("```")[0], names)
    assert names["result"]["logits"][0].tolist() == exported(clips[0])["logits"].tolist()


@pytest.mark.parametrize("encoder", ["wav2vec2", "whisper-padded"])
def test_a_long_transcript_is_joined_at_the_seams_of_predict(headroom, tmp_path, encoder):
    study = OnnxStudy(headroom, tmp_path, encoder, "ctc", "Model" if encoder.startswith("whisper") else None)
    settings = {"data.trim_silence": 30, "model.pad_to_window": encoder == "whisper-padded" or "auto"}
    train_every_head(study, "ctc", POOLED[:3], settings | {"train.learning_rate": 1e-5})
    limit = {"data.max_clip_seconds": 2.0}
    exported = Exported(headroom, tmp_path / "run", tmp_path / "onnx", settings=limit)
    clips = new_clips(tmp_path, [32000, 32001, 75000, 200003])
    for clip in clips:  # Silence that is trimmed off the first alone.
        samples = soundfile.read(clip)[0]
        samples[:3000] *= 1e-3
        soundfile.write(clip, samples, 16000, "FLOAT")
    assert len(transcript_of(exported(clips[-1])["logits"], exported.about["logits"])) > 50
    require_close(gaps_to_predict(headroom, tmp_path / "run", exported, clips, limit))


@pytest.mark.parametrize(
    ("name", "changes", "lengths"),
    [
        ("Wav2Vec2ForPreTraining", dict(**LAYER_CNN, **PRE_NORM, mask_time_prob=0.5), [400, 719, 30000]),
        ("Wav2Vec2ConformerForPreTraining", dict(**CONFORMER, mask_time_prob=0.5), [400, 720, 30000]),
        ("Wav2Vec2BertModel", BERT, [560, 879, 30000]),
        ("WhisperModel", {}, [1, 48000, 100001]),
    ],
)
def test_an_encoder_gives_its_hidden_states_from_one_frame_on(headroom, tmp_path, name, changes, lengths):
    make_model(tmp_path / "model", changes, name=name)
    exported = Exported(headroom, tmp_path / "model", tmp_path / "onnx")
    assert exported.about == {"last_hidden_state": {"task": "features", "frame_samples": 320}}
    clips = write_clips(tmp_path, lengths)
    states = top_states(headroom, tmp_path / "model", clips, tmp_path / "f.safetensors")
    require_close([gap(exported(clip)["last_hidden_state"], own) for clip, own in zip(clips, states, strict=True)])
    assert exported.metadata["min_samples"] == str(lengths[0])
    with pytest.raises(Exception, match=f"too short. This model needs at least {lengths[0]} sample"):
        exported.session.run(None, {"audio": np.ones((1, lengths[0] - 1), np.float32)})


def test_external_data_a_window_of_ones_own_and_a_head_with_the_inputs_name(headroom, tmp_path):
    study = OnnxStudy(headroom, tmp_path, "wav2vec2", "classify")
    study.train({"heads.audio.targets": ["label"], "heads.logits.targets": ["label"]})
    window = {"data.max_clip_seconds": 1.0}
    exported = Exported(headroom, tmp_path / "run", tmp_path / "onnx", "--external-data", settings=window)
    assert exported.report["files"] == ["README.md", "model.onnx", "model.onnx.data"]
    assert list(exported.about) == ["logits", "heads.audio", "heads.logits"]
    tensors = onnx.load(tmp_path / "onnx/model.onnx", load_external_data=False).graph.initializer
    assert all(own.external_data and not own.raw_data for own in tensors if own.name.startswith("weights/"))
    require_close(gaps_to_predict(headroom, tmp_path / "run", exported, new_clips(tmp_path, LENGTHS), window))
    refusal = headroom("export", tmp_path / "run", tmp_path / "other", "--external-data", status=2)
    assert "--format onnx" in refusal["error"]["message"]


@pytest.mark.skipif(not FULL, reason="it is among the full checks")
@pytest.mark.parametrize("name", ["facebook/wav2vec2-base-960h", "openai/whisper-tiny"])
def test_published_models_on_speech(headroom, tmp_path, name):
    text = "how much memory does this job need, and will it fit on the one card that we have"
    subprocess.run(["espeak-ng", "-w", tmp_path / "raw.wav", text], check=True)
    speech = np.tile(soundfile.read(tmp_path / "raw.wav")[0], 8)  # Slower, and in need of no resampler.
    clips = [tmp_path / f"{seconds}.wav" for seconds in (1, 7, 35)]
    for clip in clips:
        soundfile.write(clip, speech[: 16000 * int(clip.stem)], 16000)
    exported = Exported(headroom, name, tmp_path / "onnx")
    states = top_states(headroom, name, clips, tmp_path / "f.safetensors")
    if "logits" in exported.about:
        gaps_to_predict(headroom, name, exported, clips)
        with torch.no_grad():
            output_layer = transformers.AutoModelForCTC.from_pretrained(name, local_files_only=True).lm_head
            states = [output_layer(state) for state in states]
    require_close([gap(*exported(clip).values(), own) for clip, own in zip(clips, states, strict=True)])


@pytest.mark.skipif(not FULL, reason="it is among the full checks")
def test_a_model_past_two_gigabytes_gets_external_data_in_little_memory(headroom, tmp_path):
    shape = dict(hidden_size=1280, num_attention_heads=16, intermediate_size=5120, num_hidden_layers=30)
    torch.manual_seed(0)
    config = transformers.Wav2Vec2Config(**shape, **LAYER_CNN, **PRE_NORM, num_labels=3)
    transformers.Wav2Vec2ForSequenceClassification(config).save_pretrained(tmp_path / "model")
    command = [os.environ["HEADROOM_CLI"], "export", tmp_path / "model", tmp_path / "capped", "--format", "onnx"]
    subprocess.run(["time", "-f", "%M", "-o", tmp_path / "peak", *command], check=True)
    assert int((tmp_path / "peak").read_text()) < 2**20  # In KiB.
    assert Path(tmp_path / "capped/model.onnx.data").stat().st_size > 2**31
    exported = Exported(headroom, tmp_path / "model", tmp_path / "onnx")
    require_close(gaps_to_predict(headroom, tmp_path / "model", exported, write_clips(tmp_path, LENGTHS)))
