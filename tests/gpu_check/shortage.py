"""What happens when memory does run out."""

import json
import shutil
import signal
import subprocess
import time
from collections.abc import Callable
from pathlib import Path

import torch
from checks import STILL, gradient_in, relative_gap
from harness import Harness, Settings, events_of

MIB = 2**20
GIB = 2**30


def fill_card(harness: Harness, leaving: int) -> list[torch.Tensor]:
    """Takes the GPU as another program would. Clearing the list gives it back."""
    return [torch.empty(max(harness.free_bytes() - leaving, 0), dtype=torch.uint8, device=harness.device)]


def give_back(ballast: list[torch.Tensor]) -> None:
    ballast.clear()
    torch.cuda.empty_cache()


def context_bytes(harness: Harness) -> int:
    """What CUDA itself takes for a process, on a GPU that only this one uses."""
    free, total = torch.cuda.mem_get_info(harness.device)
    return int(total - free - torch.cuda.memory_reserved(harness.device))


def out_of_memory(harness: Harness) -> Settings:
    """A plain script fails cleanly, and its run then resumes to its end in the same memory."""
    on_cpu = harness.device == "cpu"
    clips = harness.write_clips([(40000 if on_cpu else 100000) if harness.small else 400000] * (2 if on_cpu else 8))
    limit = {"memory.budget": 12 * MIB if harness.small else 3 * GIB} if on_cpu else {}
    ballast = [] if on_cpu else fill_card(harness, context_bytes(harness) + 300 * MIB if harness.small else 4 * GIB)
    try:
        failed = harness.train(harness.model, clips, {**limit, "model.freeze": [], "memory.strategy": "plain"}, 3)
        resumed = harness.cli(["resume", failed["run"]], {"memory.strategy": "auto"})
    finally:
        give_back(ballast)
    shutil.rmtree(failed["run"])
    passed = resumed["status"] == "finished" and resumed["oom_recoveries"] == 0
    return {"passed": passed, "message": failed["error"]["message"]}


def once_seen(process: subprocess.Popen[str], run: Path, event: str, act: Callable[[], None]) -> None:
    """Holds the run still while `act` changes the GPU."""
    while not any(each["event"] == event for each in events_of(run)):
        if process.poll() is not None:
            raise RuntimeError(f"The run ended before its first {event} event: {process.communicate()[1][-2000:]}")
        time.sleep(0.005)
    process.send_signal(signal.SIGSTOP)
    act()
    process.send_signal(signal.SIGCONT)


def train_beside_thief(
    harness: Harness, words: list[str | Path], settings: Settings, leaving: int
) -> tuple[Path, Settings]:
    run = harness.new_path()
    command = ["nice", *harness.command(["train", *words, "--out", run], settings)]
    ballast: list[torch.Tensor] = []
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            once_seen(process, run, "plan", lambda: ballast.extend(fill_card(harness, leaving)))
            once_seen(process, run, "step", lambda: give_back(ballast))
            return run, json.loads(process.communicate()[0])
        finally:
            give_back(ballast)
            process.kill()


def recovery(harness: Harness) -> Settings:
    """Another program takes the GPU once the plan is made, and later gives it back."""
    if harness.device == "cpu":
        return {"skipped": "No other program can take a CPU run's budget. The engine's tests inject these failures."}
    clips = harness.write_clips([100000] * 8 if harness.small else [400000] * 4)
    leaving = 20 * MIB if harness.small else 3 * GIB // 2
    settings = {**STILL, "model.freeze": ["cnn"], "model.taps": [10], "train.epochs": 4}
    words, settings = harness.experiment(harness.model, clips, settings)
    undisturbed = Path(harness.cli(["train", *words, "--out", harness.new_path()], settings)["run"])
    for _ in range(4):  # A small run can have all its memory before it is caught, and then never runs out.
        run, report = train_beside_thief(harness, words, settings, leaving)
        events = events_of(run)
        if any(each["event"] in ("recovery", "failure") for each in events):
            break
    causes = [each["cause"] for each in events if each["event"] == "plan"]
    gap = relative_gap(gradient_in(run), gradient_in(undisturbed))
    blamed = next((each["cause"] for each in events if each["event"] == "recovery"), None)
    for folder in (run, undisturbed):
        shutil.rmtree(folder)
    return {
        "passed": report["status"] == "finished"
        and blamed == "other-process"
        and causes[-1] == "climb"
        and gap <= 1e-4,
        "plans": causes,
        "cause": blamed,
        "failures": [f"{each['phase']}: {each['request'][:60]}" for each in events if each["event"] == "recovery"],
        "gradient_gap": gap,
    }
