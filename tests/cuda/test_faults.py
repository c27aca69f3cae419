"""What a run does when CUDA fails under it. Each command gets a simulated machine of its own."""

import json
import os
import random
import re
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from checks import STILL, gradient_in, relative_gap
from harness import SMALL_MODEL, Harness, events_of

FULL = "HEADROOM_FULL" in os.environ
JOBS = {
    "classify": {"model.freeze": ["cnn"], "train.precision": "fp16"},
    "ctc": {"task.kind": "ctc", "task.targets": ["label"], "train.precision": "bf16", "model.freeze": []},
    "streamed": {"memory.strategy": "smallest"},
    "pretrain": {"task.kind": "pretrain", "model.freeze": [], "model.time_mask": 0.65},
}
SHIFT = 30  # A run asks for its free memory by the clock, so the numbers of its calls differ by up to this.
TWO_GPUS = {"device.use": ["cuda:0", "cuda:1"]}


class Job:
    """Four steps in two epochs, with validation, and a checkpoint after each."""

    def __init__(self, folder, settings, gpus=1):
        self.harness = Harness(Path(os.environ["HEADROOM_CLI"]).parents[1], folder, "cuda:0", True, [])
        self.gpus = gpus
        clips = self.harness.write_clips([24000 + 3000 * i for i in range(8)])
        course = {"train.batch": 3, "train.epochs": 2, "data.validation": 0.25, "checkpoint.steps": 1}
        settings = {**course, "device.threads": 1, "device.timeout": 30, "memory.cache": "memory", **settings}
        self.words, self.settings = self.harness.experiment({**SMALL_MODEL, "num_hidden_layers": 2}, clips, settings)

    def train(self, run, *options):
        machine = [os.environ["HEADROOM_SIMULATOR"], "--count", self.gpus, *options]
        command = self.harness.command(["train", *self.words, "--out", run, "--resume-if-exists"], self.settings)
        return subprocess.run(list(map(str, machine + command)), capture_output=True, text=True, timeout=120)

    def undisturbed(self):
        """Its folder, and each process's calls into CUDA as (number, kind, operator, what)."""
        run, log = self.harness.new_path(), self.harness.new_path(".log")
        done = self.train(run, "--log", log)
        assert done.returncode == 0, done.stderr
        calls = {}
        for process, number, *rest in (line.split("\t") for line in log.read_text().splitlines()):
            calls.setdefault(process, []).append((int(number), *rest))
        return run, list(calls.values())


def weights_of(run):
    return (run / "checkpoints/last/model.safetensors").read_bytes()


def last_work(calls):
    return max(number for number, kind, *_ in calls if kind in ("launch", "copy"))


def points_among(calls, count, seed):
    """One is late. A third are where LibTorch records an event, as it does while it frees memory."""
    calls = calls[: last_work(calls) - SHIFT]
    events = [call for call in calls if call[3] == "cudaEventRecord"]
    draw = random.Random(seed)
    late = draw.choice(calls[-len(calls) // 5 :])
    return [call[0] for call in [late, *draw.sample(events, count // 3), *draw.sample(calls, count - count // 3 - 1)]]


def check_sticky_error(job, fault, expected):
    run = job.harness.new_path()
    failed = job.train(run, "--fault-at", fault)
    told = f"--fault-at {fault} gave {failed.returncode}:\n{failed.stderr}"
    assert failed.returncode == 1, told
    error = json.loads(failed.stdout)["error"]
    assert error["kind"] == "device_failure" and "an illegal memory access" in error["message"], told
    assert "\n" not in error["message"] and "frame #" not in failed.stderr and "CUDA warning" not in failed.stderr, told
    resumed = job.train(run)
    assert resumed.returncode == 0, told + resumed.stderr
    assert weights_of(run) == expected, told
    saved = re.search(r"checkpoint is of step (\d+)", error["message"])
    if saved:
        starts = [each for each in events_of(run) if each["event"] == "start"]
        assert starts[-1]["step"] == int(saved[1]), told
    shutil.rmtree(run)
    return saved is not None


def check_all(job, faults, expected):
    with ThreadPoolExecutor(2 if FULL else 1) as pool:
        had_checkpoint = list(pool.map(lambda fault: check_sticky_error(job, fault, expected), faults))
    print(f"{len(faults)} errors, {sum(had_checkpoint)} of them after a checkpoint")
    assert any(had_checkpoint)


@pytest.mark.parametrize("name", JOBS)
def test_a_sticky_error_ends_with_a_message_and_a_run_that_resumes_exactly(tmp_path, name):
    job = Job(tmp_path, JOBS[name])
    run, (calls,) = job.undisturbed()
    check_all(job, points_among(calls, 50 if FULL else 3, name), weights_of(run))


def test_a_sticky_error_in_the_last_calls_is_no_crash(tmp_path):
    job = Job(tmp_path, JOBS["classify"])
    _, (calls,) = job.undisturbed()
    for point in range(last_work(calls) + 2, last_work(calls) - SHIFT, -2 if FULL else -12):
        done = job.train(job.harness.new_path(), "--fault-at", point)
        assert done.returncode in (0, 1) and "frame #" not in done.stderr, f"{point}: {done.stderr}"


@pytest.mark.skipif(not FULL, reason="Ranks take seconds to give each other up, so it is among the full checks.")
@pytest.mark.parametrize("parallel", ["data", "pipeline"])
def test_a_sticky_error_on_either_of_two_gpus_stops_both(tmp_path, parallel):
    job = Job(tmp_path, {**TWO_GPUS, "device.parallel": parallel}, gpus=2)
    run, ranks = job.undisturbed()
    points = points_among(min(ranks, key=len), 12, parallel)
    check_all(job, [f"{point},{i % 2}" for i, point in enumerate(points)], weights_of(run))


@pytest.mark.skipif(not FULL, reason="Ranks take seconds to give each other up, so it is among the full checks.")
def test_a_sticky_error_stops_ranks_that_share_a_gpu(tmp_path):
    job = Job(tmp_path, {"device.use": ["cuda:0", "cuda:0"], "device.parallel": "data"})
    run, ranks = job.undisturbed()
    # Both ranks count up to the same call. Rank 0 makes the most, since it saves, so only its late ones follow a save.
    check_all(job, points_among(max(ranks, key=len), 12, "shared"), weights_of(run))


def test_a_gpu_without_kernels_is_refused_by_name_and_passed_over_by_default(tmp_path):
    job = Job(tmp_path, {})
    refused = job.train(job.harness.new_path(), "--gpu", "v100")
    assert refused.returncode == 2 and "cannot be used" in refused.stderr, refused.stderr
    job.settings["device.use"] = "auto"
    on_cpu = job.train(job.harness.new_path(), "--gpu", "v100")
    assert on_cpu.returncode == 0 and "This runs on the CPU" in on_cpu.stderr, on_cpu.stderr


def test_training_goes_on_while_a_checkpoint_is_written(tmp_path):
    run, _ = Job(tmp_path, {"train.epochs": 5}).undisturbed()
    events = [(each["event"], each["step"]) for each in events_of(run) if each["event"] in ("step", "checkpoint")]
    assert [step for kind, step in events if kind == "checkpoint"] == list(range(1, 11))
    assert any(events.index(("step", step + 1)) < events.index(("checkpoint", step)) for step in range(1, 10))


def test_every_rank_finalises_nccl(tmp_path):
    _, ranks = Job(tmp_path, TWO_GPUS, gpus=2).undisturbed()
    lives = [[what for *_, what in calls if what.startswith("ncclComm")] for calls in ranks]
    assert lives == [["ncclCommInitRank", "ncclCommFinalize", "ncclCommDestroy"]] * 2


def test_a_run_outlives_a_program_that_takes_its_gpu(tmp_path):
    """Wherever the memory goes, the run ends with the same gradients, or says so and resumes to them."""
    job = Job(tmp_path, {**STILL, "model.freeze": []})
    expected, (calls,) = job.undisturbed()
    growth = [number for number, *_, what in calls if what.startswith("cuMemCreate")]
    ooms = 0
    for point in growth if FULL else growth[1::4]:
        run = job.harness.new_path()
        done = job.train(run, "--thief", f"{point},0")
        assert done.returncode in (0, 3) and "frame #" not in done.stderr, f"{point}: {done.stderr}"
        if done.returncode == 3:
            assert job.train(run).returncode == 0
        events = events_of(run)
        assert all("fallbacks" not in each for each in events if each["event"] == "start"), f"{point}: {done.stderr}"
        ooms += done.returncode == 3 or any(each["event"] == "recovery" for each in events)
        assert relative_gap(gradient_in(run), gradient_in(expected)) <= 1e-4
    assert ooms > 0
