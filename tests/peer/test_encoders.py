"""Whisper, the conformers, MMS, data2vec and HuBERT with a batch norm, against Transformers."""

import json
import os
import runpy
import subprocess

import pytest
import soundfile
import torch
import transformers
from safetensors.torch import load_file, save_file
from small_models import LAYER_CNN, PRE_NORM, gap, make_model, perturbed, read_input, states_of, write_clips
from test_tasks import CLASSES, TEXTS, VOCABULARY, Study, loss_of, pretraining_loss
from torch.nn import functional

CONFORMER = dict(conformer_conv_dropout=0.0, conv_depthwise_kernel_size=5)
BERT = dict(**CONFORMER, left_max_position_embeddings=20, right_max_position_embeddings=3)


class EncoderStudy(Study):
    lengths = (5400, 45000, 9000, 6100)  # The longest has an odd number of filterbank steps.
    encoders = {
        "whisper": ("Whisper", {}),
        "whisper-128": ("Whisper", dict(num_mel_bins=128)),
        "w2v-bert": ("Wav2Vec2Bert", BERT),
        "w2v-bert-adapter": ("Wav2Vec2Bert", dict(**BERT, add_adapter=True)),
        "w2v-bert-adapters": (
            "Wav2Vec2Bert",
            dict(
                **BERT,
                add_adapter=True,
                vocab_size=6,
                num_adapter_layers=2,
                use_intermediate_ffn_before_adapter=True,
                position_embeddings_type=None,
            ),
        ),
        "conformer": ("Wav2Vec2Conformer", CONFORMER),
        "rotary-conformer": ("Wav2Vec2Conformer", dict(**CONFORMER, **LAYER_CNN, position_embeddings_type="rotary")),
        "conformer-adapter": ("Wav2Vec2Conformer", dict(**CONFORMER, add_adapter=True, num_adapter_layers=2)),
        "mms": ("Wav2Vec2", dict(**LAYER_CNN, **PRE_NORM, adapter_attn_dim=4)),
        "data2vec": ("Data2VecAudio", dict(num_conv_pos_embeddings=3, conv_pos_kernel_size=5)),
        "hubert-batch-norm": ("Hubert", dict(conv_pos_batch_norm=True)),
    }

    def __init__(self, headroom, folder, encoder, task, ending=None):
        classifies = encoder.startswith("whisper") and not ending
        super().__init__(headroom, folder, encoder, task, "ForAudioClassification" if classifies else ending)
        self.model.eval()  # So that a batch norm keeps to its stored statistics.

    def check_loss(self, loss):
        self.check_step(loss, dict(self.model.named_parameters()))

    def check_script(self):
        self.export()
        joined = runpy.run_path(self.folder / "export/head.py")["JoinedModel"](self.folder / "export")
        self.check_outputs(lambda clip: joined(soundfile.read(clip, dtype="float32")[0]))


def exact_loss_of(study):
    """In fp32, as Transformers has it, the CTC loss's own gradient is off by most of the tolerance."""
    if study.task != "ctc":
        return loss_of(study)
    total = 0
    for audio, text in zip(study.inputs, TEXTS, strict=True):
        scores = study.model(audio).logits[0].double().log_softmax(1)
        tokens = torch.tensor([VOCABULARY[letter] for letter in text.replace(" ", "|")])
        total += functional.ctc_loss(scores, tokens, [len(scores)], [len(tokens)], VOCABULARY["[PAD]"], "sum")
    return total / len("".join(TEXTS))


@pytest.mark.parametrize(
    ("encoder", "task", "strategy"),
    [
        ("whisper", "classify", "auto"),
        ("whisper-128", "regress", "smallest"),
        ("w2v-bert", "classify", "plain"),
        ("w2v-bert", "speaker", "smallest"),
        ("w2v-bert-adapter", "ctc", "auto"),
        ("w2v-bert-adapters", "ctc", "plain"),
        ("conformer", "classify", "auto"),
        ("rotary-conformer", "ctc", "auto"),
        ("conformer-adapter", "ctc", "plain"),
        ("mms", "ctc", "auto"),
        ("data2vec", "classify", "auto"),
        ("data2vec", "speaker", "plain"),
        ("hubert-batch-norm", "ctc", "auto"),
    ],
)
def test_a_step_and_its_export_match(headroom, tmp_path, encoder, task, strategy):
    study = EncoderStudy(headroom, tmp_path, encoder, task)
    study.train({"memory.strategy": strategy, "model.pad_to_window": encoder.startswith("whisper") or "auto"})
    study.check_loss(exact_loss_of(study))
    study.check_export()


def test_a_conformer_pretrains_as_in_transformers(headroom, tmp_path, monkeypatch):
    study = EncoderStudy(headroom, tmp_path, "conformer", "pretrain")
    study.model.quantizer.train()
    study.train()
    study.check_loss(pretraining_loss(study, monkeypatch))


@pytest.mark.parametrize("strategy", ["auto", "plain"])
def test_whisper_trains_at_each_clips_own_length(headroom, tmp_path, strategy):
    study = EncoderStudy(headroom, tmp_path, "whisper", "classify")
    study.train({"memory.strategy": strategy})
    extractor = transformers.AutoFeatureExtractor.from_pretrained(tmp_path / "model")
    encoder, logits = study.model.encoder, []
    for clip in study.clips:
        samples = soundfile.read(clip, dtype="float32")[0]
        mels = extractor(samples, sampling_rate=16000, padding=True, pad_to_multiple_of=320, return_tensors="pt")
        state = functional.gelu(encoder.conv2(functional.gelu(encoder.conv1(mels.input_features)))).mT
        state = state + encoder.embed_positions.weight[: state.shape[1]].detach()
        for layer in encoder.layers:
            state = layer(state, None)
        logits.append(study.model.classifier(study.model.projector(encoder.layer_norm(state)).mean(1)))
    study.check_loss(functional.cross_entropy(torch.cat(logits), CLASSES))
    study.check_script()


@pytest.mark.parametrize(
    ("encoder", "task", "ending", "settings"),
    [
        ("whisper", "ctc", "Model", {"model.taps": [2]}),
        ("whisper", "speaker", "Model", {"model.pad_to_window": True, "model.lora": "all", "model.taps": [0, 2]}),
        ("w2v-bert", "ctc", "Model", {"model.output_adapter": True, "model.taps": [1, 3]}),
        ("w2v-bert-adapters", "classify", "ForCTC", {"task.pooling": "max", "model.lora": "all"}),
    ],
)
def test_a_head_with_no_class_is_joined_by_its_script(headroom, tmp_path, encoder, task, ending, settings):
    study = EncoderStudy(headroom, tmp_path, encoder, task, ending)
    study.train({**settings, "train.max_steps": 2})
    study.check_script()


def test_whispers_own_head_pads_and_a_long_clip_goes_in_windows(headroom, tmp_path):
    folder = tmp_path / "model"
    model = make_model(folder, dict(use_weighted_layer_sum=True), name="WhisperForAudioClassification").eval()
    short, long = write_clips(tmp_path, [9000, 70400])
    halves = [tmp_path / "first.wav", tmp_path / "second.wav"]
    for half, samples in zip(halves, soundfile.read(long)[0].reshape(2, -1), strict=True):
        soundfile.write(half, samples, 16000, "FLOAT")
    predictions = headroom("predict", folder, short, long)["predictions"]
    headroom("features", folder, long, "--taps", "1,3", "--out", tmp_path / "f.safetensors")
    with torch.no_grad():
        for prediction, parts in zip(predictions, ([short], halves), strict=True):
            logits = model(torch.cat([read_input(folder, part) for part in parts])).logits.mean(0)
            assert gap(torch.tensor(list(prediction["scores"].values())), logits.softmax(0)) <= 1e-4
        states = [states_of(model.encoder, read_input(folder, half)) for half in halves]
    for tap in (1, 3):
        assert (
            gap(load_file(tmp_path / "f.safetensors")[f"0/{tap}"], torch.cat([own[tap][:110] for own in states]))
            <= 1e-4
        )


def test_mms_takes_a_language_and_trains_its_adapters_alone(headroom, tmp_path):
    study = EncoderStudy(headroom, tmp_path, "mms", "ctc")
    folder, french = tmp_path / "model", {**VOCABULARY, "é": 6}
    (folder / "vocab.json").write_text(json.dumps({"eng": VOCABULARY, "fra": french}))
    tokenizer = transformers.Wav2Vec2CTCTokenizer(
        folder / "vocab.json", unk_token="[UNK]", pad_token="[PAD]", bos_token=None, eos_token=None, target_lang="eng"
    )
    tokenizer.save_pretrained(folder)
    study.model.lm_head = torch.nn.Linear(24, len(french))
    adapters = {name: weight.detach() for name, weight in perturbed(study.model)._get_adapters().items()}
    save_file(adapters, folder / "adapter.fra.safetensors")
    study.model = transformers.Wav2Vec2ForCTC.from_pretrained(folder).requires_grad_(False)
    study.model.load_adapter("fra")
    tokenizer.set_target_lang("fra")

    ours = headroom("predict", folder, *study.clips, settings={"model.language": "fra"})["predictions"]
    assert [own["label"] for own in ours] == [
        tokenizer.decode(study.model(x).logits[0].argmax(1)) for x in study.inputs
    ]
    refusal = headroom("predict", folder, study.clips[0], settings={"model.language": "fr"}, status=2)
    assert "eng, fra" in refusal["error"]["message"]

    settings = {"model.language": "fra", "model.freeze": "all", "model.adapters": "all"}
    study.train(settings)
    for weight in study.model._get_adapters().values():
        weight.requires_grad_()
    study.check_loss(exact_loss_of(study))
    assert study.stored("model").keys() == adapters.keys()
    assert study.check_export().config.vocab_size == len(french)
    headroom("train", tmp_path / "e.toml", "--out", tmp_path / "run", "--resume-if-exists", settings=settings)


PUBLISHED = ["openai/whisper-tiny", "openai/whisper-small", "facebook/w2v-bert-2.0"]


@pytest.mark.parametrize("name", PUBLISHED if os.environ.get("HEADROOM_FULL") else PUBLISHED[:1])
def test_published_weights_match_at_every_tap(headroom, checkout, tmp_path, name):
    speech = sorted((checkout.parent / "shared/data/emodb/audio").glob("*.flac"))[::300]
    subprocess.run(["espeak-ng", "-w", tmp_path / "raw.wav", "how much memory does this job need"], check=True)
    speech.append(tmp_path / "said.wav")
    soundfile.write(speech[-1], soundfile.read(tmp_path / "raw.wav")[0], 16000)  # Slower, and in need of no resampler.
    report = headroom("features", name, *speech, "--taps", "all", "--out", tmp_path / "f.safetensors")
    assert all("decoder." in tensor or tensor == "masked_spec_embed" for tensor in report["left_out_tensors"])
    ours = load_file(tmp_path / "f.safetensors")
    model = transformers.AutoModel.from_pretrained(name, local_files_only=True).eval()
    encoder = model.encoder if "whisper" in name else model
    with torch.no_grad():
        gaps = [
            gap(ours[f"{index}/{tap}"], state)
            for index, clip in enumerate(speech)
            for tap, state in enumerate(states_of(encoder, read_input(name, clip)))
        ]
    print(f"largest gap {max(gaps):.1e}")
    assert len(gaps) == len(ours) and max(gaps) <= 1e-4

    listed = {own["name"]: own for own in headroom("models")["models"]}[name]
    assert listed["million_weights"] == round(encoder.num_parameters() / 1e6)
