"""Runs Headroom and Transformers in turns, each in a fresh process, and prints their speeds side by side."""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from pathlib import Path

import torch
import transformers
from speed_works import RATE, WORKS, Settings, Work, chosen_clips, product_flops, read_corpus, write_clip

TAP = 10
# On a GPU, Transformers would fetch kernels from the hub, and fail where it cannot.
PEER_VARIABLES = {"USE_HUB_KERNELS": "NO"}


@dataclass
class Timing:
    """In seconds, but for the memory. `launch` ends where the first step begins, and `whole` is all the rest."""

    first: float
    later: float
    launch: float
    resident_bytes: int
    whole: float = 0


def resident_peak(process: int) -> int:
    """Summed over it and those that it has started. 0 once it has ended."""
    try:
        status = Path(f"/proc/{process}/status").read_text().partition("VmHWM:")[2].split()
        children = Path(f"/proc/{process}/task/{process}/children").read_text().split()
    except (FileNotFoundError, ProcessLookupError):
        return 0
    return (1024 * int(status[0]) if status else 0) + sum(resident_peak(int(child)) for child in children)


def run_process(command: list[str | Path], watch: Callable[[], object] = lambda: None) -> tuple[Settings, int]:
    """Its JSON, and its peak of resident memory. `watch` is called while it runs."""
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        process = subprocess.Popen(command, stdout=output, stderr=errors)
        resident = 0
        while process.poll() is None:
            # The kernel's own account of a child starts from this process's size.
            resident = max(resident, resident_peak(process.pid))
            watch()
            time.sleep(0.02)
        output.seek(0)
        errors.seek(0)
        if process.returncode != 0:
            raise RuntimeError(f"{command[:2]} exited with {process.returncode}: {errors.read()[-2000:]}")
        return json.load(output), resident


def product_rate(device: str, precision: str) -> float:
    """The best that torch reaches on a feed-forward layer's matmuls, in FLOP/s."""
    kind = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}[precision]
    rows = 1024 if device == "cpu" else 16384
    narrow, weight, wide = (torch.randn(shape).to(device, kind) for shape in [(rows, 768), (3072, 768), (rows, 3072)])
    matmuls: list[Callable[[], torch.Tensor]] = [lambda: narrow @ weight.T, lambda: wide @ weight]
    matmuls.append(lambda: wide.T @ narrow)
    if device == "cpu":
        matmuls.append(lambda: torch.ops.mkldnn._linear_pointwise(narrow, weight, None, "none", [], ""))
    seconds = []
    for matmul in matmuls * 10:
        start = time.perf_counter()
        matmul()[0, 0].item()
        seconds.append(time.perf_counter() - start)
    return 2 * rows * 768 * 3072 / min(seconds)


@dataclass
class Contest:
    """One work, with its model and clips on disk."""

    options: argparse.Namespace
    work: Work
    folder: Path
    files: list[Path] = field(default_factory=list)
    held_out: list[Path] = field(default_factory=list)
    lengths: list[int] = field(default_factory=list)
    config: Settings = field(default_factory=dict)

    def prepare(self, corpus: list[torch.Tensor]) -> None:
        for clip in chosen_clips(corpus, self.work, self.options.batches):
            self.files.append(self.folder / f"{len(self.files)}.wav")
            self.lengths.append(len(clip))
            write_clip(self.files[-1], clip)
            if self.work.whole and len(self.files) % 4 == 0:
                self.held_out.append(self.folder / f"held-out-{len(self.files)}.wav")
                write_clip(self.held_out[-1], clip.flip(0))
        for name, files in (("clips.tsv", self.files), ("more.tsv", self.held_out)):
            rows = "".join(f"{file}\t{i % 2}\n" for i, file in enumerate(files))
            (self.folder / name).write_text("path\tlabel\n" + rows)
        cut = {"num_hidden_layers": TAP} if self.work.task == "predict" else {}
        config = transformers.Wav2Vec2Config.from_dict({**self.options.config, **self.work.config, **cut})
        self.config = config.to_dict()
        kinds = {"classify": "Model", "pretrain": "ForPreTraining", "predict": "ForSequenceClassification"}
        getattr(transformers, "Wav2Vec2" + kinds[self.work.task])(config).save_pretrained(self.folder / "model")
        transformers.Wav2Vec2FeatureExtractor().save_pretrained(self.folder / "model")
        (self.folder / "e.toml").touch()

    def command(self, words: list[str | Path], settings: Settings) -> list[str | Path]:
        settings = {"device.use": self.options.device, "device.threads": self.options.threads, **settings}
        assignments = [f"--set={key}={json.dumps(value)}" for key, value in settings.items()]
        return [self.options.cli, *words, *assignments, "--json"]

    def precision(self) -> str:
        return "fp32" if self.work.always_fp32 else str(self.options.precision)

    def predict(self) -> Timing:
        """Less the time of a process that predicts one clip, which is scaled back in."""
        seconds = []
        for files in (self.files[:1], self.files):
            start = time.perf_counter()
            words: list[str | Path] = ["predict", self.folder / "model", *files]
            _, resident = run_process(self.command(words, {"train.precision": self.precision()}))
            seconds.append(time.perf_counter() - start)
        whole = (seconds[1] - seconds[0]) * sum(self.lengths) / sum(self.lengths[1:])
        return Timing(whole, whole, seconds[0], resident)

    def headroom(self, seed: int) -> Timing:
        work = self.work
        if work.task == "predict":
            return self.predict()
        lower = ["projection", "positional", f"1-{work.frozen_layers}"] if work.frozen_layers else []
        settings = {
            "data.source": str(self.folder / "clips.tsv"),
            "data.validation": str(self.folder / "more.tsv") if work.whole else 0,
            "model.source": str(self.folder / "model"),
            **(
                {"model.freeze": []}
                if work.task == "pretrain"
                else {"model.freeze": ["cnn", *lower], "model.taps": TAP}
            ),
            "task.kind": work.task,
            "train.batch": work.batch,
            "train.epochs": work.epochs,
            "train.learning_rate": 1e-5,
            # As the peer has them.
            "train.head_start": "random",
            "train.precision": self.precision(),
            "train.seed": seed,
            **work.settings,
        }
        run = self.folder / "run"
        launches: list[float] = []
        start = time.perf_counter()

        def watch() -> None:
            if not launches and (run / "events.jsonl").exists():
                events = map(json.loads, (run / "events.jsonl").read_text().split("\n")[:-1])
                now = time.perf_counter()
                launches.extend(now - start - event["seconds"] for event in events if event["event"] == "step")

        report, resident = run_process(self.command(["train", self.folder / "e.toml", "--out", run], settings), watch)
        seconds = time.perf_counter() - start
        watch()
        shutil.rmtree(run)
        if report["skipped_steps"] and self.precision() != "fp16":
            raise RuntimeError("Headroom skipped steps, which would flatter its time.")
        epochs = [epoch["seconds"] for epoch in report["epochs"]]
        return Timing(epochs[0], statistics.mean(epochs[1:]), launches[0], resident, seconds - launches[0])

    def peer(self, name: str, seed: int) -> Timing:
        job = {
            **{key: getattr(self.work, key) for key in ("task", "batch", "epochs", "frozen_layers")},
            **{key: getattr(self.options, key) for key in ("device", "threads")},
            "peer": name,
            "seed": seed,
            "tap": TAP,
            "precision": self.precision(),
            "model": str(self.folder / "model"),
            "clips": list(map(str, self.files)),
            "held_out": list(map(str, self.held_out)),
        }
        start = time.time()
        report, resident = run_process([sys.executable, Path(__file__).with_name("speed_peer.py"), json.dumps(job)])
        epochs = report["epochs"]
        later = statistics.mean(epochs[1:] or epochs)
        return Timing(epochs[0], later, report["ready"] - start, resident, report["ended"] - report["ready"])

    def run(self) -> Settings:
        peers = list(
            dict.fromkeys(
                peer for peer, _ in self.work.targets_on(self.options.gpu) if peer not in self.options.without
            )
        )
        peers += ["compiled"] if self.options.compile and "tuned" in peers else []
        timings: dict[str, list[Timing]] = {name: [] for name in ["headroom", *peers]}
        for seed in range(self.options.rounds):
            for name, own in timings.items():
                own.append(self.headroom(seed) if name == "headroom" else self.peer(name, seed))
                epochs = f"{own[-1].first:.3g} and {own[-1].later:.3g} s"
                print(f"  round {seed + 1}, {name}: epochs of {epochs}", flush=True)
        rounds = {name: list(map(asdict, own)) for name, own in timings.items()}
        summary = {"simulated": True} if self.options.simulated else self.summary(timings)
        # On the simulator the host's time is all there is, unless the CPU also computes the tensors' values.
        is_timed = not self.options.simulated or "SIMULATED_VALUES_UP_TO" in os.environ
        return {**summary, "ratios": self.ratios(timings) if is_timed else {}, **rounds}

    def summary(self, timings: dict[str, list[Timing]]) -> Settings:
        audio = sum(self.lengths) / RATE
        rate = product_rate(self.options.device, self.precision())
        print(f"  {len(self.files)} clips, {audio:.0f} s, {self.precision()}; matmuls reach {rate / 1e9:.0f} GFLOP/s")
        for name, own in timings.items():
            print(
                f"  {name:9} audio seconds a second: first epoch {spread([audio / t.first for t in own])},",
                f"later {spread([audio / t.later for t in own])}; launch {spread([t.launch for t in own])} s;",
                f"memory {spread([t.resident_bytes / 2**30 for t in own])} GiB",
            )
        shares = {}
        for figure in ("first", "later"):
            flops = sum(product_flops(self.config, self.work, TAP, n, figure == "first") for n in self.lengths)
            shares[figure] = flops / rate / statistics.median(getattr(t, figure) for t in timings["headroom"])
        print(f"  share of the matmul rate: first epoch {shares['first']:.0%}, later {shares['later']:.0%}")
        return {"audio_seconds": audio, "product_rate": rate, "shares": shares}

    def ratios(self, timings: dict[str, list[Timing]]) -> Settings:
        ratios = {}
        for (peer, figure), target in self.work.targets_on(self.options.gpu).items():
            # A peer that compiles stands in for the tuned one in each round where it is faster.
            rivals = [timings[name] for name in (peer, "compiled" if peer == "tuned" else "") if name in timings]
            if rivals:
                rounds = zip(timings["headroom"], *rivals, strict=True)
                each = [min(getattr(t, figure) for t in others) / getattr(own, figure) for own, *others in rounds]
                ratios[f"{figure} over {peer}"] = {"ratio": statistics.median(each), "target": target}
                verdict = "met" if statistics.median(each) >= (target or 0) else "MISSED"
                judged = f"; the target of {target} is {verdict}" if target else ""
                print(f"  {figure} over {peer}: {spread(each)} times{judged}", flush=True)
        return ratios


def spread(values: list[float]) -> str:
    return f"{statistics.median(values):.2f} ({min(values):.2f} to {max(values):.2f})"


def fastest_precision(device: str) -> str:
    if device != "cpu":
        return "bf16" if torch.cuda.is_bf16_supported(including_emulation=False) else "fp16"
    return "bf16" if any(flag in Path("/proc/cpuinfo").read_text() for flag in ("avx512_bf16", "amx_bf16")) else "fp32"


def keep_bytecode_in(folder: str) -> None:
    """Or an installation without compiled modules would slow the peer's launch."""
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    os.environ.setdefault("PYTHONPYCACHEPREFIX", folder)
    subprocess.run([sys.executable, "-c", "import speed_peer"], cwd=Path(__file__).parent, check=True)


def run_works(options: argparse.Namespace, corpus: list[torch.Tensor]) -> None:
    results = {}
    for name in options.only:
        print(name, flush=True)
        twin = "predict" if WORKS[name].task == "predict" else "fine_tune"
        if WORKS[name].always_fp32 and options.precision == "fp32" and twin in options.only:
            print(f"  This processor has no fast bf16, so {twin} is this work too.")
            continue
        if not WORKS[name].targets_on(options.gpu):
            print("  This work is for a GPU.")
            continue
        with tempfile.TemporaryDirectory() as folder:
            contest = Contest(options, WORKS[name], Path(folder))
            contest.prepare(corpus)
            results[name] = contest.run()
        if options.report:
            options.report.write_text(json.dumps({"format_version": 1, "works": results}, indent=2) + "\n")


def count(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be 1 or more")
    return int(text)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    cli = os.environ.get("HEADROOM_CLI", "build/release/bin/headroom-cli")
    parser.add_argument("--cli", type=Path, default=cli, help="the program to measure")
    parser.add_argument("--device", default="cpu", help="or cuda:N")
    parser.add_argument("--threads", type=count, default=torch.get_num_threads(), help="of each side")
    parser.add_argument("--clips", type=Path, help="a TSV with 16 kHz clips in its first column; else noise")
    parser.add_argument("--batches", type=count, default=4, help="how many of the corpus make an epoch")
    parser.add_argument("--rounds", type=count, default=3, help="how often each side runs")
    parser.add_argument("--only", nargs="+", choices=list(WORKS), default=list(WORKS), help="the works to run")
    peers = ["default", "tuned", "single"]
    parser.add_argument("--without", nargs="+", choices=peers, default=[], help="the peers to leave out")
    parser.add_argument("--compile", action="store_true", help="try the tuned peer under torch.compile too")
    parser.add_argument("--config", type=json.loads, default={}, help="changes to wav2vec2 base's config, as JSON")
    parser.add_argument("--report", type=Path, help="a file for all figures, as JSON")
    options = parser.parse_args()
    if not options.cli.is_file():
        parser.error(f"{options.cli} is missing. Run packaging/build, or give --cli.")
    os.environ.update(PEER_VARIABLES)
    options.gpu = None if options.device == "cpu" else torch.cuda.get_device_name(options.device)
    options.simulated = (options.gpu or "").startswith("Simulated")
    if options.simulated:
        print("This GPU is simulated. Every time below is the host's, and says nothing of a GPU's speed.")
    options.precision = fastest_precision(options.device)
    torch.set_num_threads(options.threads)
    transformers.logging.disable_progress_bar()
    corpus = read_corpus(options.clips)
    print("Compiling the peer's Python modules", flush=True)
    with tempfile.TemporaryDirectory() as bytecode:
        keep_bytecode_in(bytecode)
        run_works(options, corpus)


if __name__ == "__main__":
    main()
