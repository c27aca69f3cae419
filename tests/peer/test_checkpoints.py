"""One model in every format and spelling, as PyTorch, Transformers and torchaudio really save it."""

import argparse
import json
import os
import random
import re

import pytest
import soundfile
import torch
import torchaudio
import transformers
from safetensors.torch import load_file, save_file
from small_models import LAYER_CNN, PRE_NORM, gap, make_model, perturbed, read_input, states_of

OLD = [("parametrizations.weight.original0", "weight_g"), ("parametrizations.weight.original1", "weight_v")]
FAIRSEQ = [
    *OLD,
    (r"(conv_layers\.\d)\.conv", r"\1.0"),
    ("feature_projection.layer_norm", "layer_norm"),
    ("feature_projection.projection", "post_extract_proj"),
    ("pos_conv_embed.conv", "pos_conv.0"),
    (r"\.attention\.", ".self_attn."),
    (r"(encoder\.layers\.\d)\.layer_norm", r"\1.self_attn_layer_norm"),
    ("feed_forward.intermediate_dense", "fc1"),
    ("feed_forward.output_dense", "fc2"),
    ("^", "w2v_encoder.w2v_model."),
]


def renamed(state, rules):
    for old, new in rules:
        state = {re.sub(old, new, name): tensor for name, tensor in state.items()}
    return state


def save_legacy(state, file):
    torch.save(state, file, _use_new_zipfile_serialization=False)


def save_old_spellings(state, folder):
    rules = [*OLD, ("layer_norm.weight", "layer_norm.gamma"), ("layer_norm.bias", "layer_norm.beta")]
    save_file(renamed(state, rules), folder / "model.safetensors")


def save_views(state, folder):
    """Matrices that lie transposed, and vectors that are parts of one storage."""
    vectors = [name for name in state if state[name].dim() == 1]
    parts = torch.cat([state[name] for name in vectors]).split([len(state[name]) for name in vectors])
    turned = {name: torch.nn.Parameter(tensor.mT.contiguous().mT) for name, tensor in state.items() if tensor.dim() > 1}
    torch.save({**turned, **dict(zip(vectors, parts, strict=True))}, folder / "pytorch_model.bin", pickle_protocol=4)


def save_shards(state, folder):
    shards = {name: f"part-{index % 2}.bin" for index, name in enumerate(state)}
    for file, save in (("part-0.bin", torch.save), ("part-1.bin", save_legacy)):
        save({name: state[name] for name in state if shards[name] == file}, folder / file)
    (folder / "pytorch_model.bin.index.json").write_text(json.dumps({"weight_map": shards}))


def save_fairseq(state, folder):
    norm = r"\1.2.1" if "feature_extractor.conv_layers.1.layer_norm.bias" in state else r"\1.2"
    state = renamed(state, [*FAIRSEQ, (r"(conv_layers\.\d)\.layer_norm", norm)])
    extra = {"args": argparse.Namespace(arch="wav2vec_ctc"), "last_optimizer_state": {"step": torch.tensor(9)}}
    save_legacy({**extra, "model": state}, folder / "pytorch_model.bin")


@pytest.mark.parametrize(
    ("save", "kind", "changes"),
    [
        (save_old_spellings, torch.float16, {}),
        (save_old_spellings, torch.bfloat16, {}),
        (lambda state, folder: torch.save(state, folder / "pytorch_model.bin"), torch.bfloat16, {}),
        (lambda state, folder: save_legacy(state, folder / "pytorch_model.bin"), torch.float16, {}),
        (save_views, torch.float32, {}),
        (save_shards, torch.float32, {}),
        (save_fairseq, torch.float32, {}),
        (save_fairseq, torch.float32, LAYER_CNN),
        (None, torch.float32, {}),
    ],
)
def test_every_layout_gives_the_same_output(headroom, tmp_path, clips, save, kind, changes):
    folder = tmp_path / "model"
    model = make_model(folder, changes, name="Wav2Vec2Model").to(kind).eval().requires_grad_(False)
    (folder / "model.safetensors").unlink()
    if save:
        save(model.state_dict(), folder)
    else:
        model.save_pretrained(folder, max_shard_size="20KB")
        assert (folder / "model.safetensors.index.json").exists()
    assert headroom("features", folder, clips[2], "--out", tmp_path / "f.safetensors")["left_out_tensors"] == []
    expected = states_of(model.float(), read_input(folder, clips[2]))[3]
    assert gap(load_file(tmp_path / "f.safetensors")["0/3"], expected) <= 1e-4


@pytest.mark.parametrize("save", [torch.save, save_legacy])
def test_a_checkpoint_that_asks_for_code_is_refused_by_name(headroom, tmp_path, clips, save):
    class Maker:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    save({"weight": torch.ones(2), "extra": Maker()}, tmp_path / "m.pt")
    assert "asks for posix.mkdir" in headroom("predict", tmp_path / "m.pt", clips[0], status=2)["error"]["message"]
    assert not (tmp_path / "made").exists()


@pytest.mark.parametrize("changes", [{}, {**LAYER_CNN, **PRE_NORM}])
def test_wavlm_loads_under_its_authors_names(headroom, tmp_path, clips, changes):
    folder = tmp_path / "model"
    own = {"num_buckets": 8, "max_bucket_distance": 12, "conv_stride": [5, 2, 2, 2, 2, 2, 1]}
    model = make_model(folder, own | changes, normalize=bool(changes), name="WavLMModel").eval().requires_grad_(False)
    names = [
        *FAIRSEQ[:-1],
        (r"(conv_layers\.\d)\.layer_norm", r"\1.2.1" if changes else r"\1.2"),
        ("rel_attn_embed", "relative_attention_bias"),
        ("gru_rel_pos_linear", "grep_linear"),
        ("gru_rel_pos_const", "grep_a"),
    ]
    cfg = {
        "conv_feature_layers": "[(12,10,5)] + [(12, 3, 2)] * 4 + [(12,2,2), (12,2,1)]",
        "encoder_attention_heads": 3,
        "layer_norm_first": bool(changes),
        "normalize": bool(changes),
        "relative_position_embedding": True,
        "max_distance": 12,
        "dropout": 0.25,
    }
    torch.save({"cfg": cfg, "model": renamed(model.state_dict(), names)}, tmp_path / "WavLM.pt")
    report = headroom("features", tmp_path / "WavLM.pt", clips[2], "--out", tmp_path / "f.safetensors")
    assert report["left_out_tensors"] == []
    audio = torch.from_numpy(soundfile.read(clips[2], dtype="float32")[0])[None]
    audio = torch.nn.functional.layer_norm(audio, audio.shape) if changes else audio
    assert gap(load_file(tmp_path / "f.safetensors")["0/3"], states_of(model, audio)[3]) <= 1e-4
    assert headroom("export", tmp_path / "WavLM.pt", tmp_path / "out")["class"] == "WavLMModel"
    assert json.loads((tmp_path / "out/config.json").read_text())["hidden_dropout"] == 0.25


@pytest.mark.parametrize(
    ("kind", "last"),
    [("Wav2Vec2ForSpeechClassification", "out_proj"), ("Wav2Vec2ForSequenceClassification", "output")],
)
def test_the_emotion_notebooks_classifier_keeps_its_head(headroom, tmp_path, clips, kind, last):
    folder = tmp_path / "model"
    encoder = make_model(folder, {}, name="Wav2Vec2Model").eval()
    dense, output = torch.nn.Linear(24, 24), torch.nn.Linear(24, 3)
    parts = {"wav2vec2": encoder, "classifier": torch.nn.ModuleDict({"dense": dense, last: output})}
    save_file(torch.nn.ModuleDict(parts).state_dict(), folder / "model.safetensors")
    own = {"architectures": [kind], "pooling_mode": "max"}
    (folder / "config.json").write_text(json.dumps(json.loads((folder / "config.json").read_text()) | own))
    scores = headroom("predict", folder, clips[2])["predictions"][0]["scores"]
    expected = output(dense(states_of(encoder, read_input(folder, clips[2]))[3].amax(0)).tanh()).softmax(0)
    assert gap(torch.tensor(list(scores.values())), expected.detach()) <= 1e-4


def test_added_tokens_join_the_vocabulary(headroom, tmp_path, clips):
    folder = tmp_path / "model"
    make_model(folder, {"vocab_size": 4}, name="Wav2Vec2ForCTC")
    assert "has no vocab.json" in headroom("predict", folder, clips[2], status=2)["error"]["message"]
    (folder / "vocab.json").write_text('{"<pad>": 0, "|": 1, "a": 2}')
    (folder / "added_tokens.json").write_text('{"b": 3}')
    headroom("export", folder, tmp_path / "out")
    assert json.loads((tmp_path / "out/vocab.json").read_text()) == {"<pad>": 0, "|": 1, "a": 2, "b": 3}


@pytest.mark.parametrize(
    ("kind", "tokens", "settings", "words"),
    [
        ("", "<s> <pad> <unk> | a b", {}, "ab b a"),
        ("", "<pad> _ A B S | ' ,", {"do_lower_case": True, "word_delimiter_token": "_"}, "ab ß B| 's ,"),
        ("", "<pad> | a s ' ,", {"clean_up_tokenization_spaces": True}, "as 's , ' a"),
        ("", "| s h a sh aa sha [UNK] [PAD]", {"pad_token": "[PAD]", "unk_token": "[UNK]"}, "sh shaa h aaa [UNK] s"),
        ("", "<pad> | a b ch", {"target_lang": "tur"}, "ab ch b"),
        ("Phoneme", "<pad> <s> </s> <unk> t tʃ ʃ a: |", {"word_delimiter_token": "|"}, "t tʃ ʃ a: |"),
    ],
)
def test_transcripts_are_the_tokenizers(headroom, tmp_path, clips, kind, tokens, settings, words):
    folder = tmp_path / "model"
    ids = {token: index for index, token in enumerate(tokens.split())}
    model = make_model(folder, {"vocab_size": len(ids) + 5}, name="Wav2Vec2ForCTC").eval().requires_grad_(False)
    (folder / "vocab.json").write_text(json.dumps({"tur": ids} if "target_lang" in settings else ids))
    maker = getattr(transformers, f"Wav2Vec2{kind}CTCTokenizer")
    tokenizer = maker(folder / "vocab.json", **settings, **({"do_phonemize": False} if kind else {}))
    tokenizer.save_pretrained(folder)
    draw = random.Random(0)
    texts = [" ".join(draw.choices(words.split(), k=3)) for _ in range(12)]
    (tmp_path / "t.jsonl").write_text("".join(json.dumps({"path": "2.wav", "text": text}) + "\n" for text in texts))
    scores = model(read_input(folder, clips[2])).logits[0].log_softmax(1)

    targets = [tokenizer(text).input_ids for text in texts]
    lengths = torch.tensor([len(target) for target in targets])
    loss = torch.nn.functional.ctc_loss(
        scores[:, None].expand(-1, len(texts), -1),
        torch.tensor([token for target in targets for token in target]),
        torch.tensor([len(scores)] * len(texts)),
        lengths,
        blank=tokenizer.pad_token_id,
        reduction="sum",
    )
    per_token = float(loss / lengths.sum())
    for source in (folder, headroom("export", folder, tmp_path / "out")["path"]):
        assert headroom("predict", source, clips[2])["predictions"][0]["label"] == tokenizer.decode(scores.argmax(1))
        assert headroom("evaluate", source, tmp_path / "t.jsonl")["loss"] == pytest.approx(per_token, 1e-4)
    exported = maker.from_pretrained(tmp_path / "out")
    assert [exported(text).input_ids for text in texts] == targets
    assert exported.decode([*range(len(ids) + 5)]) == tokenizer.decode([*range(len(ids) + 5)])


def torchaudio_model(bundle, **changes):
    torch.manual_seed(0)
    build = torchaudio.models.wavlm_model if bundle._model_type == "WavLM" else torchaudio.models.wav2vec2_model
    return build(**{**bundle._params, **changes}).eval().requires_grad_(False)


def check_features(headroom, source, model, clip, normalize):
    out = clip.with_suffix(".safetensors")
    report = headroom("features", source, clip, "--taps", "all", "--out", out)
    audio = torch.from_numpy(soundfile.read(clip, dtype="float32")[0])[None]
    audio = torch.nn.functional.layer_norm(audio, audio.shape) if normalize else audio
    states = [state[0] for state in model.extract_features(audio)[0]]
    if normalize:  # torchaudio's last item lacks the final norm of pre-norm layers.
        states[-1] = model.encoder.transformer.layer_norm(states[-1])
    assert max(gap(load_file(out)[f"0/{index + 1}"], state) for index, state in enumerate(states)) <= 1e-4
    return report


@pytest.mark.parametrize("name", ["WAVLM_BASE", "WAV2VEC2_LARGE_LV60K"])
def test_a_torchaudio_state_dict_needs_no_config(headroom, tmp_path, clips, name):
    bundle = getattr(torchaudio.pipelines, name)
    model = torchaudio_model(bundle, encoder_num_layers=2, encoder_ff_interm_features=64)
    soundfile.write(clips[2], soundfile.read(clips[2])[0] / 30, 16000, "FLOAT")  # So quiet that the epsilon matters.
    torch.save(model.state_dict(), tmp_path / "m.pt")
    check_features(headroom, tmp_path / "m.pt", model, clips[2], bundle._normalize_waveform)
    headroom("export", tmp_path / "m.pt", tmp_path / "out")
    check_features(headroom, tmp_path / "out", model, clips[2], bundle._normalize_waveform)


def test_a_small_torchaudio_model_takes_a_config_and_exports(headroom, tmp_path, clips):
    theirs = make_model(tmp_path / "model", {**LAYER_CNN, **PRE_NORM}, name="WavLMModel")
    sizes = {"embed_dim": 24, "num_layers": 3, "num_heads": 3, "ff_interm_features": 40}
    sizes = {f"encoder_{key}": size for key, size in {**sizes, "pos_conv_kernel": 8, "pos_conv_groups": 2}.items()}
    convs = [(12, *pair) for pair in zip(theirs.config.conv_kernel, theirs.config.conv_stride, strict=True)]
    bundle = torchaudio.pipelines.WAVLM_LARGE
    model = perturbed(torchaudio_model(bundle, extractor_conv_layer_config=convs, extractor_conv_bias=True, **sizes))
    torch.save(model.state_dict(), tmp_path / "model/m.pt")
    exported = transformers.AutoModel.from_pretrained(
        headroom("export", tmp_path / "model/m.pt", tmp_path / "out")["path"]
    )
    audio = read_input(tmp_path / "out", clips[2])
    assert gap(exported(audio).last_hidden_state.detach(), model(audio)[0]) <= 1e-4


def test_a_pipeline_is_an_encoder_whose_output_layer_is_left_out(headroom, tmp_path, clips, monkeypatch):
    bundle = torchaudio.pipelines.WAV2VEC2_ASR_BASE_960H
    model = torchaudio_model(bundle, aux_num_out=32)
    (tmp_path / "hub/checkpoints").mkdir(parents=True)
    torch.save(renamed(model.state_dict(), OLD), tmp_path / "hub/checkpoints" / bundle._path)
    monkeypatch.setenv("TORCH_HOME", str(tmp_path))
    report = check_features(headroom, "WAV2VEC2_ASR_BASE_960H", model, clips[2], False)
    assert report["left_out_tensors"] == ["aux.bias", "aux.weight"]


def test_every_pipeline_has_torchaudios_file_and_size(headroom, tmp_path, monkeypatch):
    monkeypatch.setenv("TORCH_HOME", str(tmp_path))
    (tmp_path / "hub/checkpoints").mkdir(parents=True)
    for name in headroom("models")["pipelines"]:
        bundle = getattr(torchaudio.pipelines, name)
        with torch.device("meta"):
            count = sum(weight.numel() for weight in torchaudio_model(bundle, aux_num_out=2).parameters())
        settings = {"task.head": "linear", "task.targets": ["a", "b"], "memory.strategy": "plain"}
        assert (
            headroom("plan", "--model", name, "--clips", "1 x 1 s", settings=settings)["parts"]["weights"] == 4 * count
        )
        (tmp_path / "hub/checkpoints" / bundle._path).write_text("")
        assert bundle._path in headroom("export", name, tmp_path / "out", status=2)["error"]["message"]
