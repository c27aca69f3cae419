"""Tags and phones against Transformers, their scores against scikit-learn, and error counts against jiwer."""

import csv
from collections import Counter

import jiwer
import numpy as np
import pytest
import torch
import transformers
from sklearn import metrics
from small_models import LABELS, make_model, read_input, write_clips
from test_tasks import Study
from torch.nn import functional

TAGS = torch.tensor([[1.0, 1, 0], [0, 0, 0], [0, 1, 0], [0, 1, 1]])
PHONES = ["tʃ a:", "a: a: E e tʃ", "e ?", "E"]


def write_column(folder, clips, name, cells):
    rows = [f"{clip},s{index % 3},{cell}" for index, (clip, cell) in enumerate(zip(clips, cells, strict=True))]
    (folder / "clips.csv").write_text("\n".join([f"path,speaker,{name}", *rows]))


def lists_of(truth):
    return [";".join(label for label, flag in zip(LABELS, row, strict=True) if flag) for row in truth]


def test_a_step_of_tags_matches_and_its_export_gives_the_same_outputs(headroom, tmp_path):
    study = Study(headroom, tmp_path, "wav2vec2", "multilabel")
    write_column(tmp_path, study.clips, "tags", lists_of(TAGS))
    study.train({"train.class_weights": "balanced"})
    logits = torch.cat([study.model(audio).logits for audio in study.inputs])
    loss = functional.binary_cross_entropy_with_logits(logits, TAGS, pos_weight=(1 - TAGS).sum(0) / TAGS.sum(0))
    study.check_step(loss, dict(study.model.named_parameters()))
    assert study.check_export().config.problem_type == "multi_label_classification"


def read_tags(table):
    rows = list(csv.DictReader(table.read_text().splitlines(), delimiter="\t"))
    truth, guess = (
        np.array([[label in row[name].split(";") for label in LABELS] for row in rows])
        for name in ("tags", "prediction")
    )
    return truth, guess, np.array([[float(row[f"p({label})"]) for label in LABELS] for row in rows])


def test_scores_and_thresholds_of_tags_match_scikit_learn(headroom, tmp_path):
    make_model(tmp_path / "model", dict(problem_type="multi_label_classification"))
    clips = write_clips(tmp_path, [1000 + 20 * index for index in range(75)])
    write_column(tmp_path, clips, "tags", lists_of(np.random.default_rng(0).random((75, 3)) < [0.5, 0.2, 0.35]))
    (tmp_path / "e.toml").write_text(
        '[data]\nsource = "clips.csv"\nvalidation_groups = ["s1"]\ntest_groups = ["s2"]\n[model]\nsource = "model"\n'
        '[task]\nkind = "multilabel"\n[train]\nepochs = 2\nbatch = 13\nprecision = "fp32"\n[device]\nthreads = 1\n'
    )
    report = headroom("train", tmp_path / "e.toml", "--out", tmp_path / "run")
    thresholds = [report["validation"]["thresholds"][label] for label in LABELS]
    for split in ("test", "validation"):
        truth, guess, scores = read_tags(tmp_path / f"run/scores/{split}.tsv")
        assert (guess == (scores > thresholds)).all()
        sheet = headroom("scores", tmp_path / "run", "--split", split)
        for name, value in {
            "mean_average_precision": metrics.average_precision_score(truth, scores),
            "macro_f1": metrics.f1_score(truth, guess, average="macro"),
            "micro_f1": metrics.f1_score(truth, guess, average="micro"),
            "loss": metrics.log_loss(truth.ravel(), scores.ravel()),
        }.items():
            assert [report[split][name], sheet[name]["mean"]] == pytest.approx([value, value], abs=1e-6)
    for own in sheet["classes"]:
        tag = LABELS.index(own["label"])
        assert own["average_precision"] == pytest.approx(metrics.average_precision_score(truth[:, tag], scores[:, tag]))
        precision, recall, _ = metrics.precision_recall_curve(truth[:, tag], scores[:, tag])
        assert own["f1"] == pytest.approx((2 * precision * recall / np.maximum(precision + recall, 1e-12)).max())
    headroom("export", tmp_path / "run", tmp_path / "export")
    assert transformers.AutoConfig.from_pretrained(tmp_path / "export").thresholds == report["test"]["thresholds"]


def test_new_phones_export_with_their_tokenizer_and_a_further_step_matches(headroom, tmp_path):
    study = Study(headroom, tmp_path, "wav2vec2", "ctc")
    write_column(tmp_path, study.clips, "phones", PHONES)
    study.train({"task.kind": "phones"})
    model = study.check_export()
    export = (tmp_path / "export").rename(tmp_path / "first")
    tokenizer = transformers.AutoTokenizer.from_pretrained(export)
    assert type(tokenizer).__name__ == "Wav2Vec2PhonemeCTCTokenizer" and len(tokenizer) == model.config.vocab_size == 7
    labels = [tokenizer(text, return_tensors="pt").input_ids for text in PHONES]
    assert [tokenizer.convert_ids_to_tokens(own[0]) for own in labels] == [text.split() for text in PHONES]

    (tmp_path / "run").rename(tmp_path / "first-run")
    study.train({"task.kind": "phones", "model.source": str(export)})
    model.requires_grad_()
    losses = [model(read_input(export, clip), labels=own).loss for clip, own in zip(study.clips, labels, strict=True)]
    study.check_step(sum(losses) / sum(own.numel() for own in labels), dict(model.named_parameters()))


def test_error_counts_match_jiwer(headroom, tmp_path):
    """Few words, so that most pairs have several alignments with the fewest edits."""
    draw = np.random.default_rng(0)
    pairs = [
        [" ".join(draw.choice(["a", "b", "cd", "e"], draw.integers(least, most))) for least in (1, 0)]
        for most in [6] * 150 + [20] * 140 + [150] * 10
    ]
    expected = [jiwer.process_words(*pair) for pair in pairs]
    rows = [
        f"{index}.wav\t\ts{index % 3}\t{truth}\t{guess}\t{own.substitutions + own.deletions + own.insertions}"
        for index, ((truth, guess), own) in enumerate(zip(pairs, expected, strict=True))
    ]
    (tmp_path / "s.tsv").write_text("\n".join(["path\tsegment\tgroup\tphones\tprediction\tphone_errors", *rows]))
    sheet = headroom("scores", tmp_path / "s.tsv", "--worst", len(pairs))
    whole = jiwer.process_words(*map(list, zip(*pairs, strict=True)))
    assert len(sheet["rows"]) == len(pairs) and sheet["phone_error_rate"]["mean"] == pytest.approx(whole.wer)
    for ours, theirs in [(sheet["errors"], whole), *((row, expected[int(row["path"][:-4])]) for row in sheet["rows"])]:
        assert all(ours[name] == getattr(theirs, name) for name in ("substitutions", "deletions", "insertions", "hits"))
    swaps = Counter(
        pair
        for truth, guess, chunks in zip(whole.references, whole.hypotheses, whole.alignments, strict=True)
        for chunk in chunks
        if chunk.type == "substitute"
        for pair in zip(
            truth[chunk.ref_start_idx : chunk.ref_end_idx], guess[chunk.hyp_start_idx : chunk.hyp_end_idx], strict=True
        )
    )
    confusions = [own for own in sheet["errors"]["confusions"] if own["kind"] == "substitution"]
    assert {(own["label"], own["prediction"]): own["count"] for own in confusions} == swaps
