"""Every encoder and task against Transformers: loss, gradients, outputs, and the way back through `export`."""

import json
import runpy

import pytest
import soundfile
import torch
import transformers
from draws import pretraining_draws
from safetensors.torch import load_file
from small_models import LABELS, LAYER_CNN, PRE_NORM, gap, make_model, perturbed, read_input, states_of, write_clips
from torch.nn import functional
from transformers.models.whisper.modeling_whisper import WhisperEncoder

LENGTHS = [5200, 45000, 9000, 6100]  # The longest has more frames than a block of queries, and every kind of bucket.
TEXTS = ["ab", "abba ca cab", "c c", "b"]
VOCABULARY = {"a": 0, "b": 1, "c": 2, "|": 3, "[UNK]": 4, "[PAD]": 5}
NUMBERS = torch.tensor([[0.1, 2.0, 1.0], [0.7, 0.5, 0.0], [0.3, 1.0, 3.0], [0.9, 0.0, 1.0]])
CLASSES = torch.tensor([0, 1, 2, 0])
BUCKETS = dict(num_buckets=32, max_bucket_distance=60)
ENCODERS = {
    "wav2vec2": ("Wav2Vec2", {}),
    "xls-r": ("Wav2Vec2", {**LAYER_CNN, **PRE_NORM}),
    "hubert": ("Hubert", dict(feat_proj_layer_norm=False)),
    "wavlm": ("WavLM", BUCKETS),
    "wavlm-large": ("WavLM", {**BUCKETS, **LAYER_CNN, **PRE_NORM}),
    "unispeech-sat": ("UniSpeechSat", dict(use_weighted_layer_sum=True)),
}
TASKS = {
    "classify": ("ForSequenceClassification", {}),
    "multilabel": ("ForSequenceClassification", dict(problem_type="multi_label_classification")),
    "regress": ("ForSequenceClassification", dict(problem_type="regression")),
    "speaker": ("ForXVector", {}),
    "ctc": ("ForCTC", dict(vocab_size=6, pad_token_id=5, ctc_loss_reduction="sum")),
    "pretrain": ("ForPreTraining", dict(mask_time_prob=0.5, mask_time_length=2)),
}
WITH_A_CLASS = [
    (encoder, task)
    for encoder, (stem, _) in ENCODERS.items()
    for task in TASKS
    if (stem, task) != ("Hubert", "speaker") and (task != "pretrain" or stem == "Wav2Vec2")
    if task != "multilabel"  # It has the classifier's head, and tests of its own.
]


class Study:
    """A small model of Transformers, some clips, and an experiment of one step on them."""

    encoders, lengths = ENCODERS, LENGTHS

    def __init__(self, headroom, folder, encoder, task, ending=None):
        self.headroom, self.folder, self.task = headroom, folder, task
        (stem, own), (usual, changes) = self.encoders[encoder], TASKS[task]
        self.name = stem + (ending or usual)
        self.model = make_model(folder / "model", {**own, **changes}, name=self.name).train()
        (folder / "model/vocab.json").write_text(json.dumps(VOCABULARY))
        self.clips = write_clips(folder, self.lengths)
        self.inputs = [read_input(folder / "model", clip) for clip in self.clips]
        rows = zip(self.clips, CLASSES, TEXTS, NUMBERS.tolist(), strict=True)
        lines = [",".join(map(str, [clip, LABELS[label], text, *numbers])) for clip, label, text, numbers in rows]
        (folder / "clips.csv").write_text("\n".join([f"path,label,text,{','.join(LABELS)}", *lines]))
        targets = {"regress": LABELS, "speaker": ["label"]}.get(task, [])
        (folder / "e.toml").write_text(
            '[data]\nsource = "clips.csv"\nvalidation = 0\n[model]\nsource = "model"\nfreeze = []\n'
            f'[task]\nkind = "{task}"\ntargets = {targets}\n[memory]\nmicro_batch_frames = 50\n'
            '[train]\nbatch = 4\nmax_steps = 1\nlearning_rate = 0.01\nwarmup = 0\nclip_norm = 0\nprecision = "fp32"\n'
        )

    def train(self, settings=None):
        self.report = self.headroom("train", self.folder / "e.toml", "--out", self.folder / "run", settings=settings)

    def stored(self, name):
        return load_file(self.folder / f"run/checkpoints/last/{name}.safetensors")

    def check_step(self, loss, weights):
        """After one step, AdamW's first moment is a tenth of the gradient."""
        loss.backward()
        moments = {name[:-8]: 10 * moment for name, moment in self.stored("optimizer").items() if name.endswith("_avg")}
        gradients = {name: weight.grad for name, weight in weights.items() if weight.grad is not None}
        assert moments.keys() == gradients.keys()
        ours, theirs = (torch.cat([each[name].flatten() for name in moments]) for each in (moments, gradients))
        print(f"loss gap {abs(self.report['train_loss'] / loss.item() - 1):.1e}, gradient gap {gap(ours, theirs):.1e}")
        assert self.report["train_loss"] == pytest.approx(loss.item(), rel=1e-4)
        assert gap(ours, theirs) <= 1e-4

    def export(self):
        report = self.headroom("export", self.folder / "run", self.folder / "export")
        kind = WhisperEncoder if report["class"] == "WhisperEncoder" else getattr(transformers, report["class"])
        model, loading = kind.from_pretrained(report["path"], output_loading_info=True)
        assert not any(loading.values())
        self.run_card()
        return model.eval().requires_grad_(False)

    def run_card(self):
        """The card's Python, as it stands."""
        card = (self.folder / "export/README.md").read_text()
        names = {"folder": self.folder / "export", "samples": soundfile.read(self.clips[1], dtype="float32")[0]}
        exec(card.split("```python")[1].split("```")[0], names)
        assert str(self.folder) not in card
        self.card_result = names["result"]

    def check_outputs(self, run_clip):
        """`run_clip` is the peer's, and gives logits, numbers or an embedding."""
        predictions = self.headroom("predict", self.folder / "run", *self.clips)["predictions"]
        if isinstance(self.card_result, str | dict):
            assert self.card_result in (predictions[1]["label"], pytest.approx(predictions[1]["scores"], abs=1e-4))
        for clip, prediction in zip(self.clips, predictions, strict=True):
            theirs = run_clip(clip)
            if self.task == "ctc":
                tokenizer = transformers.Wav2Vec2Processor.from_pretrained(self.folder / "export").tokenizer
                assert prediction["label"] == tokenizer.decode(theirs.argmax(1))
                continue
            ours = torch.tensor(prediction.get("embedding") or list(prediction["scores"].values()))
            expected = {"classify": theirs.softmax(0), "multilabel": theirs.sigmoid()}.get(self.task, theirs)
            assert gap(ours, expected) <= 1e-4

    def check_export(self):
        model = self.export()
        assert type(model).__name__ == self.name
        field = "embeddings" if self.task == "speaker" else "logits"
        self.check_outputs(lambda clip: model(read_input(self.folder / "export", clip))[field][0])
        return model


def pretraining_loss(study, monkeypatch):
    """Transformers takes a clip at a time, so the diversity term is made of all the clips' code scores."""
    model, config = study.model, study.model.config
    scores, masks, contrastive = [], [], 0
    model.quantizer.weight_proj.register_forward_hook(lambda _module, _input, output: scores.append(output[0]))
    for clip, audio in enumerate(study.inputs):
        mask, negatives, noise = pretraining_draws(config, (audio.shape[1] - 400) // 320 + 1, clip)

        def gumbel_softmax(logits, tau, hard, noise=noise):
            soft = ((logits + noise.flatten(0, 1)) / tau).softmax(1)
            return functional.one_hot(soft.argmax(1), soft.shape[1]) + (soft - soft.detach())

        monkeypatch.setattr(functional, "gumbel_softmax", gumbel_softmax)
        output = model(audio, mask_time_indices=mask[None], sampled_negative_indices=negatives[None])
        contrastive += output.contrastive_loss
        masks.append(mask)
    mask = torch.cat(masks)
    perplexity = model.quantizer._compute_perplexity(torch.cat(scores).view(len(mask), 2, -1).softmax(2), mask)
    return contrastive / mask.sum() + config.diversity_loss_weight * (1 - perplexity / scores[0].shape[1])


def loss_of(study):
    if study.task == "regress":  # Transformers' audio classifiers have no such loss.
        return functional.mse_loss(torch.cat([study.model(audio).logits for audio in study.inputs]), NUMBERS)

    if study.task == "ctc":
        labels = [torch.tensor([[VOCABULARY[letter] for letter in text.replace(" ", "|")]]) for text in TEXTS]
    else:
        labels = CLASSES.split(1)
    losses = [study.model(audio, labels=own).loss for audio, own in zip(study.inputs, labels, strict=True)]
    return sum(losses) / (len("".join(TEXTS)) if study.task == "ctc" else len(losses))


@pytest.mark.parametrize(("encoder", "task"), WITH_A_CLASS)
def test_a_step_matches_and_its_export_gives_the_same_outputs(headroom, tmp_path, monkeypatch, encoder, task):
    study = Study(headroom, tmp_path, encoder, task)
    study.train()
    loss = pretraining_loss(study, monkeypatch) if task == "pretrain" else loss_of(study)
    study.check_step(loss, dict(study.model.named_parameters()))
    if task != "pretrain":
        study.check_export()
        return
    exported = study.export()
    assert type(exported).__name__ == study.name
    assert all(weight.equal(exported.state_dict()[name]) for name, weight in study.stored("model").items())
    headroom("features", tmp_path / "run", study.clips[1], "--out", tmp_path / "f.safetensors")
    theirs = exported.wav2vec2(study.inputs[1]).last_hidden_state[0]
    assert gap(load_file(tmp_path / "f.safetensors")["0/3"], theirs) <= 1e-4


@pytest.mark.parametrize(("encoder", "taps"), [("xls-r", [2]), ("wavlm", [0, 2]), ("wav2vec2", [0])])
def test_a_model_cut_at_a_tap_exports_shorter(headroom, tmp_path, encoder, taps):
    study = Study(headroom, tmp_path, encoder, "classify")
    study.train({"model.taps": taps})
    assert study.check_export().config.num_hidden_layers == taps[-1]


def test_smoothed_soft_labels_match(headroom, tmp_path):
    study = Study(headroom, tmp_path, "wav2vec2", "classify")
    study.train({"task.targets": sorted(LABELS), "task.label_smoothing": 0.2})
    logits = torch.cat([study.model(audio).logits for audio in study.inputs])
    loss = functional.cross_entropy(logits, NUMBERS / NUMBERS.sum(1, keepdim=True), label_smoothing=0.2)
    study.check_step(loss, dict(study.model.named_parameters()))


def test_concordance_over_micro_batches_matches_the_whole_batch(headroom, tmp_path):
    study = Study(headroom, tmp_path, "wav2vec2", "regress")
    study.train({"task.loss": "concordance"})
    guess = torch.cat([study.model(audio).logits for audio in study.inputs]).double()
    covariance = ((guess - guess.mean(0)) * (NUMBERS - NUMBERS.mean(0))).mean(0)
    spread = guess.var(0, correction=0) + NUMBERS.var(0, correction=0) + (guess.mean(0) - NUMBERS.mean(0)) ** 2
    study.check_step(1 - (2 * covariance / spread).mean(), dict(study.model.named_parameters()))


def test_adapters_have_the_gradient_of_their_sum_and_are_merged(headroom, tmp_path):
    """The second step's gradient reaches both matrices. It is taken at the weights that the first left."""
    study = Study(headroom, tmp_path, "wavlm", "classify")
    settings = {"model.freeze": ["all"], "model.lora": "2-3", "model.lora_targets": "all", "train.schedule": "constant"}
    study.train(settings)
    trained = {name: weight.requires_grad_() for name, weight in study.stored("model").items()}
    first = study.stored("optimizer")
    weights = {**study.model.state_dict(), **{name: trained[name] for name in trained if "lora" not in name}}
    for name in [name for name in trained if "lora_A" in name]:
        own = name.replace(".lora_A", "")
        weights[own] = weights[own] + 2 * trained[name.replace("_A", "_B")] @ trained[name]
    exported = study.check_export().state_dict()
    assert len(trained) == 28 and max(gap(exported[name], weights[name].detach()) for name in exported) <= 1e-6

    logits = torch.cat([torch.func.functional_call(study.model, weights, audio).logits for audio in study.inputs])
    functional.cross_entropy(logits, CLASSES).backward()
    headroom("train", tmp_path / "e.toml", "--out", tmp_path / "two", settings={**settings, "train.max_steps": 2})
    second = load_file(tmp_path / "two/checkpoints/last/optimizer.safetensors")
    for name, weight in trained.items():
        assert gap(10 * second[f"{name}/exp_avg"] - 9 * first[f"{name}/exp_avg"], weight.grad) <= 1e-4


@pytest.mark.parametrize(
    ("encoder", "task", "settings"),
    [
        ("wav2vec2", "classify", {"task.pooling": "statistics", "task.head": "dense_tanh"}),
        ("wavlm", "regress", {"task.pooling": "max", "task.head": "linear"}),
        ("xls-r", "classify", {"task.pooling": "attention", "model.taps": [0, 1, 2]}),
        ("wavlm-large", "ctc", {"model.taps": [1, 3]}),
        ("hubert", "speaker", {}),
    ],
)
def test_a_head_with_no_class_is_joined_by_its_script(headroom, tmp_path, encoder, task, settings):
    study = Study(headroom, tmp_path, encoder, task, "Model")
    study.train({**settings, "train.max_steps": 2})
    assert type(study.export()).__name__ == study.name
    joined = runpy.run_path(tmp_path / "export/head.py")["JoinedModel"](tmp_path / "export")
    study.check_outputs(lambda clip: joined(soundfile.read(clip, dtype="float32")[0]))


@pytest.mark.parametrize("encoder", ["wav2vec2", "xls-r"])
def test_several_heads_with_missing_targets_match_and_are_exported(headroom, tmp_path, encoder):
    """With no learning rate, the checkpoint has the weights that the gradient was taken at."""
    study = Study(headroom, tmp_path, encoder, "classify", "Model")
    cells = ["c,0.1,,ab", ",0.7,f,", "a,NA,m,b a", "b,0.9,m,"]
    lines = [f"{clip},{own}" for clip, own in zip(study.clips, cells, strict=True)]
    (tmp_path / "clips.csv").write_text("\n".join(["path,label,arousal,gender,text", *lines]))
    heads = {
        "arousal": {"kind": "regress", "loss": "concordance", "taps": [0, 3], "weight": 0.5},
        "gender": {"head": "linear", "taps": [1], "weight": 2},
        "text": {"kind": "ctc", "taps": [3], "weight": 0.1},
    }
    settings = {f"heads.{name}.{key}": value for name, own in heads.items() for key, value in own.items()}
    study.train({**settings, "model.taps": [1, 2], "task.weight": 0.7, "train.learning_rate": 0})
    own = {name: weight.requires_grad_() for name, weight in study.stored("model").items() if "wav2vec2." not in name}
    norm = study.model.encoder.layer_norm if study.model.config.do_stable_layer_norm else torch.nn.Identity()

    def linear(name, inputs):
        return functional.linear(inputs, own[f"{name}.weight"], own[f"{name}.bias"])

    def pooled(prefix, low, high):
        shares = own[f"{prefix}layer_weights"].softmax(0)
        return linear(f"{prefix}classifier", linear(f"{prefix}projector", shares[0] * low + shares[1] * high).mean(0))

    outputs = [
        {
            "main": pooled("", states[1], norm(states[2])),
            "arousal": pooled("heads.arousal.", states[0], states[3]),
            "gender": linear("heads.gender.classifier", norm(states[1]).mean(0)),
            "text": linear("heads.text.lm_head", states[3]),
        }
        for states in (states_of(study.model, audio) for audio in study.inputs)
    ]

    def stacked(name, clips):
        return torch.stack([outputs[clip][name] for clip in clips])

    def ctc(clip, text):
        scores = outputs[clip]["text"].log_softmax(1)
        target = torch.tensor([tokens.index(letter) for letter in text])
        return functional.ctc_loss(scores, target, (len(scores),), (len(text),), reduction="sum")

    tokens = json.loads((tmp_path / "run/checkpoints/config.json").read_text())["headroom"]["head_labels"]["text"]
    guess, truth = stacked("arousal", [0, 1, 3])[:, 0].double(), torch.tensor([0.1, 0.7, 0.9]).double()
    spread = guess.var(correction=0) + truth.var(correction=0) + (guess.mean() - truth.mean()) ** 2
    loss = (
        0.7 * functional.cross_entropy(stacked("main", [0, 2, 3]), torch.tensor([0, 1, 2]))
        + 0.5 * (1 - 2 * ((guess - guess.mean()) * (truth - truth.mean())).mean() / spread)
        + 2 * functional.cross_entropy(stacked("gender", [1, 2, 3]), torch.tensor([0, 1, 1]))
        + 0.1 * (ctc(0, "ab") + ctc(2, "b|a")) / 5
    )
    study.check_step(loss, {**own, **dict(study.model.named_parameters(prefix="wav2vec2"))})

    study.export()
    assert study.card_result.keys() == outputs[1].keys()
    assert all(gap(study.card_result[name], theirs.detach()) <= 1e-4 for name, theirs in outputs[1].items())
    for source in ("run", "export"):
        predicted = headroom("predict", tmp_path / source, study.clips[1])["predictions"][0]["heads"]
        for name in ("main", "arousal", "gender"):
            theirs = study.card_result[name] if name == "arousal" else study.card_result[name].softmax(0)
            assert gap(torch.tensor(list(predicted[name]["scores"].values())), theirs) <= 1e-4


def test_an_export_that_is_saved_as_another_class_is_that_class(headroom, tmp_path):
    study = Study(headroom, tmp_path, "wav2vec2", "classify")
    study.train({"task.pooling": "max"})
    study.export()
    again = tmp_path / "again"
    model = perturbed(transformers.Wav2Vec2ForSequenceClassification.from_pretrained(tmp_path / "export")).eval()
    model.save_pretrained(again)
    scores = headroom("predict", again, study.clips[1])["predictions"][0]["scores"]
    assert gap(torch.tensor(list(scores.values())), model(study.inputs[1]).logits[0].softmax(0).detach()) <= 1e-4


def test_the_pretraining_example_has_as_many_weights_as_in_transformers(headroom, checkout):
    examples = checkout / "resources/examples"
    with torch.device("meta"):
        config = transformers.Wav2Vec2Config.from_json_file(examples / "pretraining-config.json")
        count = transformers.Wav2Vec2ForPreTraining(config).num_parameters()
    plan = headroom("plan", examples / "pretraining.toml", "--clips", "11 x 10 s, 1 x 30 s")
    assert plan["fits"] and plan["parts"]["weights"] == 4 * count and round(count / 1e6, 1) == 94.5


def test_the_card_trims_a_clip_as_the_model_does(headroom, tmp_path):
    study = Study(headroom, tmp_path, "wav2vec2", "classify")
    study.train({"data.trim_silence": 30})
    headroom("export", tmp_path / "run", tmp_path / "export")
    speech = torch.tensor(soundfile.read(study.clips[0], dtype="float32")[0])
    samples = torch.cat([speech[:3333] / 1000, speech, speech[:2500] / 1000]).numpy()
    soundfile.write(tmp_path / "paused.wav", samples, 16000, "FLOAT")
    names = {"folder": tmp_path / "export", "samples": samples}
    for code in (tmp_path / "export/README.md").read_text().split("```python")[1:]:
        exec(code.split("```")[0], names)
    assert len(speech) < len(names["samples"]) < len(speech) + 1000
    (prediction,) = headroom("predict", tmp_path / "run", tmp_path / "paused.wav")["predictions"]
    assert names["result"] == pytest.approx(prediction["scores"], abs=1e-4)
