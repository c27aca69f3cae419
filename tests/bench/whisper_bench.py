"""Times Whisper in Headroom and in Transformers, in turns: a probe, and fine-tuning at equal padding."""

import argparse
import json
import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
import transformers
from speed_bench import count, fastest_precision, spread
from speed_works import RATE, Settings, read_corpus, write_clip

BATCH = 2
STEPS = 3


@dataclass
class Contest:
    options: argparse.Namespace
    folder: Path
    clips: list[torch.Tensor]

    def __post_init__(self) -> None:
        self.precision = fastest_precision(self.options.device)
        kind = torch.float16 if self.precision == "fp16" else torch.bfloat16
        self.autocast = torch.autocast(torch.device(self.options.device).type, kind, self.precision != "fp32")
        self.extractor: Any = transformers.AutoFeatureExtractor.from_pretrained(self.options.model)
        for number, clip in enumerate(self.clips):
            write_clip(self.folder / f"{number}.wav", clip)
        (self.folder / "e.toml").touch()

    def headroom(self, words: list[str | Path], clips: int, settings: Settings) -> Settings:
        rows = "".join(f"{number}.wav\t{number % 2}\t{number // 2 % 10}\n" for number in range(clips))
        (self.folder / "clips.tsv").write_text("path\tlabel\tspeaker\n" + rows)
        settings = {
            "data.source": str(self.folder / "clips.tsv"),
            "data.validation": 0,
            "model.source": self.options.model,
            "device.use": self.options.device,
            "train.precision": self.precision,
            "train.head_start": "random",
            **settings,
        }
        assignments = [f"--set={key}={json.dumps(value)}" for key, value in settings.items()]
        command = [self.options.cli, words[0], self.folder / "e.toml", *words[1:], *assignments, "--json"]
        report: Settings = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
        return report

    def features(self, clips: list[torch.Tensor]) -> Any:
        with torch.autocast("cpu", enabled=False):
            inputs = self.extractor([clip.numpy() for clip in clips], sampling_rate=RATE, return_tensors="pt")
        return inputs.input_features.to(self.options.device)

    def peer_model(self) -> Any:
        kind: Any = transformers.WhisperForAudioClassification
        return kind.from_pretrained(self.options.model, attn_implementation="sdpa").to(self.options.device)

    def our_probe(self) -> float:
        """The whole command, with its start, its audit and its fits."""
        start = time.perf_counter()
        self.headroom(["probe"], len(self.clips), {})
        return time.perf_counter() - start

    def peer_probe(self) -> float:
        """The pass alone. Every padded clip costs the same, so a few stand for all."""
        encoder = self.peer_model().encoder.eval()
        seconds = []
        with torch.inference_mode(), self.autocast:
            for first in range(0, (STEPS + 1) * BATCH, BATCH):
                start = time.perf_counter()
                states = encoder(self.features(self.clips[first : first + BATCH]), output_hidden_states=True)
                torch.stack([state.mean(1) for state in states.hidden_states]).cpu()
                seconds.append(time.perf_counter() - start)
        return statistics.median(seconds[1:]) * len(self.clips) / BATCH

    def our_step(self) -> float:
        """Each step has clips of its own, so that nothing comes from the cache."""
        settings = {"model.pad_to_window": True, "train.batch": BATCH, "train.epochs": 1, "train.learning_rate": 1e-5}
        with tempfile.TemporaryDirectory() as folder:
            self.headroom(["train", "--out", folder], (STEPS + 1) * BATCH, settings)
            events = map(json.loads, (Path(folder) / "events.jsonl").read_text().splitlines())
            return float(statistics.median([event["seconds"] for event in events if event["event"] == "step"][1:]))

    def peer_step(self) -> float:
        model = self.peer_model().train()
        for conv in (model.encoder.conv1, model.encoder.conv2, model.encoder.embed_positions):
            conv.requires_grad_(False)
        trained = [weight for weight in model.parameters() if weight.requires_grad]
        optimizer = torch.optim.AdamW(trained, 1e-5, fused=True)
        scaler = torch.amp.GradScaler(torch.device(self.options.device).type, enabled=self.precision == "fp16")
        seconds = []
        for first in range(0, (STEPS + 1) * BATCH, BATCH):
            start = time.perf_counter()
            with self.autocast:
                labels = torch.arange(BATCH, device=self.options.device) % 2
                loss = model(self.features(self.clips[first : first + BATCH]), labels=labels).loss
            scaler.scale(loss).backward()
            scaler.unscale_(optimizer)
            torch.nn.utils.clip_grad_norm_(trained, 1.0)
            scaler.step(optimizer)
            scaler.update()
            optimizer.zero_grad()
            loss.item()
            seconds.append(time.perf_counter() - start)
        return statistics.median(seconds[1:])

    def compare(self, name: str, ours: Callable[[], float], theirs: Callable[[], float], target: float) -> None:
        rounds = [(ours(), theirs()) for _ in range(self.options.rounds)]
        ratios = [peer / own for own, peer in rounds]
        print(
            f"{name}, {self.precision}: Headroom {spread([own for own, _ in rounds])} s,",
            f"Transformers {spread([peer for _, peer in rounds])} s; {spread(ratios)} times;",
            f"the target of {target} is {'met' if statistics.median(ratios) >= target else 'MISSED'}",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    cli = os.environ.get("HEADROOM_CLI", "build/release/bin/headroom-cli")
    parser.add_argument("--cli", type=Path, default=cli, help="the program to measure")
    parser.add_argument("--device", default="cpu", help="or cuda:N")
    parser.add_argument("--model", default="openai/whisper-small", help="a Whisper checkpoint")
    parser.add_argument("--clips", type=Path, help="a TSV with 16 kHz clips in its first column; else noise")
    parser.add_argument("--rounds", type=count, default=3, help="how often each side runs")
    options = parser.parse_args()
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    with tempfile.TemporaryDirectory() as folder:
        contest = Contest(options, Path(folder), read_corpus(options.clips))
        contest.compare(f"a probe of {len(contest.clips)} clips", contest.our_probe, contest.peer_probe, 8)
        contest.compare(f"a step of {BATCH} padded clips", contest.our_step, contest.peer_step, 1)


if __name__ == "__main__":
    main()
