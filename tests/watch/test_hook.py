"""The hook leaves a script as it is, under every launcher, and its figures are the allocator's."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

LOOP = """
import torch
from torch import nn
device = "cuda" if torch.cuda.is_available() else "cpu"
torch.manual_seed(0)
model = nn.Sequential(nn.Linear(200, 512), nn.GELU(), nn.Dropout(0.1), nn.Linear(512, 4)).to(device)
optimizer = torch.optim.AdamW(model.parameters())
def step(frames=100):
    scores = model(torch.randn(8, frames, 200, device=device))
    loss = scores.square().mean()
    loss.backward()
    optimizer.step()
    optimizer.zero_grad()
    return loss
"""

# It has workers, checkpointing, autocast, a scripted module, a traced one, a mode of its own, and an error.
BUSY = """
import gc, sys, threading, warnings, weakref, torch
warnings.filterwarnings("ignore", ".*nested tensors")
from torch import nn
from torch.utils.checkpoint import checkpoint
from torch.utils.flop_counter import FlopCounterMode
script, trace = (getattr(torch.jit, name, lambda model, *_: model) for name in ("script", "trace"))
torch.manual_seed(0)
layers = nn.ModuleList(nn.TransformerEncoderLayer(32, 2, 64, batch_first=True) for _ in range(2))
recurrent, head = nn.GRU(32, 32, batch_first=True), script(nn.Linear(32, 6))
optimizer = torch.optim.AdamW([*layers.parameters(), *recurrent.parameters(), *head.parameters()])
for place, audio in enumerate(torch.utils.data.DataLoader(torch.randn(16, 40, 32), 4, shuffle=True, num_workers=1)):
    with torch.autocast("cpu", enabled=place == 2):
        hidden = checkpoint(layers[1], layers[0](audio), use_reentrant=place == 1)
    scores = head(recurrent(hidden.float())[0]).log_softmax(-1)
    loss = nn.functional.ctc_loss(scores.transpose(0, 1), torch.ones(4, 5, dtype=torch.long), [40] * 4, [5] * 4)
    loss = loss + scores.exp().cumprod(1).sum() if place == 3 else loss
    loss.backward()
    optimizer.step()
    optimizer.zero_grad()
    print(loss.item().hex(), sum(weight.double().sum().item() for weight in layers.parameters()).hex())
class Odd(nn.Module):
    def check(self, rate=3):
        settings = locals()
        nn.LazyLinear(2)(audio)
        return settings["rate"]
thread = threading.Thread(target=recurrent, args=(audio,))
thread.start()
thread.join()
factors = torch.rand(50, requires_grad=True)
print(Odd().check(), torch.autograd.grad(factors.prod(), factors)[0].tolist())
with torch.no_grad():
    padding = torch.arange(40) >= torch.tensor([[40], [30], [20], [10]])
    print(nn.TransformerEncoder(layers[0], 1).eval()(audio, src_key_padding_mask=padding).sum().item().hex())
with torch.inference_mode():
    print(layers[0].eval()(audio).double().sum().item().hex())
print(torch.linalg.svdvals(audio[0]).tolist())
print(trace(nn.Linear(32, 2), audio)(audio).sum().item().hex())
with FlopCounterMode(display=False) as counter:
    layers[1](audio)
print(counter.get_total_flops(), torch.rand(1).item(), sys.stdin.read(), sys.argv[1:])
gc.disable()
gone = weakref.ref(hidden), weakref.ref(layers)
del hidden, scores, loss, layers, optimizer, counter, thread
gc.collect()
print([each() for each in gone], file=sys.stderr)
recurrent(torch.randn(1, 2, 32))[0] @ torch.ones(5)
"""


def check_unchanged(watching, python):
    script = watching.script(BUSY)
    command = [python, script, "--json", "a b"]
    plain = watching.run(*command, input="typed")
    watched = watching.run(watching.cli, "watch", "--", *command, input="typed")
    assert "[None, None]" in plain.stderr, plain.stderr
    assert (watched.returncode, watched.stdout) == (1, plain.stdout)
    assert watched.stderr.startswith(plain.stderr + "\nExited with status 1 after 4 steps"), watched.stderr
    assert [path.name for path in (watching.folder / "runs/watch-1").glob("[!.]*") if path.is_dir()] == ["rank-0-cpu"]
    assert "hook" not in watched.stderr


def check_leak(watching, python):
    script = watching.script(
        LOOP + "kept = []\nfor _ in range(40):\n    step()\n    kept.append(torch.ones(250_000))\n"
    )
    report = watching.watch(python, script)
    assert (report["cause"], report["origin"], report["steps"]) == ("leak", "train.py:18", 40)
    weights = 4 * (200 * 512 + 512 + 512 * 4 + 4)
    assert report["parts"]["weights"] == weights
    assert report["parts"]["optimizer"] == 2 * weights + 4 * 4
    assert report["parts"]["left_over"] == pytest.approx(38.5e6, abs=0.6e6)
    assert "`kept`" in report["warnings"][0]["message"]
    return report


def test_results_output_and_status_are_unchanged(watching):
    check_unchanged(watching, watching.python)


def test_a_leak_is_named_and_listed_and_compared(watching):
    leaky = check_leak(watching, watching.python)["path"]
    watching.script(LOOP + "for frames in range(20, 220, 5):\n    step(frames)\n", "sorted_clips.py")
    healthy = watching.watch(watching.python, "-m", "sorted_clips")
    assert (healthy["cause"], healthy["origin"], healthy["warnings"]) == (None, None, [])
    assert watching.ask("doctor", leaky)["cause"] == "leak"
    assert watching.ask("memory", healthy["path"], "--step", 3)["moment"]["inputs"] == "float32[8, 30, 200]"
    watching.ask("note", leaky, "Before the fix")
    runs = {run["name"]: run for run in watching.ask("runs")["runs"]}
    assert (runs["1"]["kind"], runs["1"]["state"], runs["1"]["notes"]) == ("script", "finished", "Before the fix")
    assert runs["2"]["peak_bytes"] == healthy["peak_bytes"]
    change = next(row for row in watching.ask("compare", leaky, healthy["path"])["comparison"] if row["name"] == "Peak")
    assert change["first"] > change["second"] == healthy["peak_bytes"]
    watching.ask("report", "runs", "--out", "runs.html")
    assert "train.py" in (watching.folder / "runs.html").read_text()


def test_the_peak_is_the_profilers_on_the_cpu(watching):
    watching.script(LOOP + "step()\nstep(300)\n", "loop.py")
    script = watching.script("""
        import torch
        with torch.profiler.profile(profile_memory=True) as profile:
            import loop
        def totals(events):
            for event in events:
                yield getattr(event.extra_fields, "total_allocated", 0)
                yield from totals(event.children)
        print("peak", max(totals(profile.profiler.kineto_results.experimental_event_tree())))
    """)
    report = watching.watch(watching.python, script)
    assert report["peak_bytes"] == pytest.approx(int(report["output"].split("peak ")[1].split()[0]), rel=0.01)


def test_on_a_gpu_the_peak_is_the_allocators_and_its_statistics_are_left_alone(watching):
    ending = "for frames in [300, 100] * 30:\n    step(frames)\nprint(torch.cuda.max_memory_allocated())\n"
    script = watching.script(LOOP + ending)
    plain = int(watching.run(*watching.gpu(), watching.python, script).stdout)
    report = watching.watch(watching.python, script, prefix=watching.gpu())
    assert report["peak_bytes"] == int(report["output"]) == plain
    assert [lane["device"] for lane in report["lanes"]] == ["cuda:0"]
    facts = [json.loads(line) for line in (watching.folder / report["lanes"][0]["path"] / "facts.jsonl").open()]
    kept = [fact["kept_bytes"] for fact in facts if fact["fact"] == "rest"][2:]
    assert max(kept) < 3e6, "passes that are not seen in detail must not look like growth"


RANKS = """
import torch, torch.distributed as distributed
distributed.init_process_group("gloo")
model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(100, 100))
optimizer = torch.optim.SGD(model.parameters(), 0.1)
kept = []
for _ in range(20):
    model(torch.ones(4, 100)).sum().backward()
    optimizer.step()
    kept.append(torch.ones(250_000 * distributed.get_rank()))
distributed.destroy_process_group()
"""


@pytest.mark.parametrize(
    "launcher",
    [
        "-m torch.distributed.run --standalone --nproc_per_node 2",
        pytest.param(
            "-m accelerate.commands.launch --multi_gpu --num_processes 2 --main_process_port 29617",
            marks=pytest.mark.full,
        ),
    ],
)
def test_each_rank_has_a_lane(watching, launcher):
    report = watching.watch(watching.python, *launcher.split(), watching.script(RANKS))
    assert [lane["rank"] for lane in report["lanes"]] == [0, 1], report["output"]
    assert (report["cause"], report["origin"]) == ("leak", "train.py:10")
    assert report["warnings"][0]["message"].startswith("Rank 1, cpu: ")
    assert watching.ask("memory", report["path"], "--device", 0)["peak_bytes"] == report["lanes"][0]["peak_bytes"] < 1e6


def test_one_line_watches_a_notebook(watching):
    cells = [watching.ask("watch", "--notebook")["line"], LOOP, "step()", "torch.empty(1 << 40)"]
    script = watching.script(f"""
        import os
        from IPython.core.interactiveshell import InteractiveShell
        shell = InteractiveShell.instance()
        for cell in {cells!r}:
            shell.run_cell(cell, store_history=True)
        os._exit(0)
    """)
    watching.run(watching.python, script, env={**os.environ, "IPYTHONDIR": str(watching.folder)})
    report = watching.ask("follow", "runs/watch-1")
    assert (report["cause"], report["steps"], report["exit_status"]) == ("huge-allocation", 1, None)
    assert report["origin"].startswith("<ipython-input-4")


WAITING = """
import os, signal, time
def note(number, frame):
    print(number, flush=True)
for number in (signal.SIGINT, signal.SIGUSR1):
    signal.signal(number, note)
print("ready", flush=True)
while not os.path.exists("go"):
    time.sleep(0.02)
"""


def start_waiting(watching, text):
    command = [watching.cli, "watch", "--out", "run", "--", watching.python, watching.script(text)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    process = subprocess.Popen(command, cwd=watching.folder, text=True, start_new_session=True, **pipes)
    assert process.stdout.readline() == "ready\n"
    return process


def test_each_signal_arrives_once(watching):
    process = start_waiting(watching, WAITING)
    os.killpg(process.pid, signal.SIGINT)
    assert process.stdout.readline() == f"{signal.SIGINT:d}\n"
    time.sleep(0.5)
    process.send_signal(signal.SIGUSR1)
    assert process.stdout.readline() == f"{signal.SIGUSR1:d}\n"
    assert watching.ask("stop", "run")["state"] == "stopped"
    assert process.communicate()[0] == ""
    assert process.returncode == -signal.SIGTERM


def test_ctrl_c_reaches_a_command_in_a_group_of_its_own(watching):
    process = start_waiting(watching, "import os\nos.setpgid(0, 0)" + WAITING)
    os.killpg(process.pid, signal.SIGINT)
    assert process.stdout.readline() == f"{signal.SIGINT:d}\n"
    (watching.folder / "go").touch()
    assert process.wait() == 0


def test_the_script_outlives_headroom_and_a_hook_that_fails(watching):
    ending = "import shutil\nshutil.rmtree('run')\nfor _ in range(50):\n    step(5)\nprint('done')\n"
    process = start_waiting(watching, LOOP + "step()\n" + WAITING + ending)
    process.kill()
    process.wait()
    assert watching.ask("runs", "run")["runs"][0]["state"] == "running"
    (watching.folder / "go").touch()
    assert process.communicate() == ("done\n", "")


def test_an_exception_from_a_signal_handler_is_never_swallowed(watching):
    ending = """
import signal
class Ring:
    def __call__(self, *_):
        raise TimeoutError
signal.signal(signal.SIGALRM, Ring())
for turn in range(60):
    try:
        signal.setitimer(signal.ITIMER_REAL, 0.001 + turn * 0.0001)
        for _ in range(100_000):
            torch.ones(3) + 1
        print("swallowed")
    except TimeoutError:
        pass
"""
    report = watching.watch(watching.python, watching.script(LOOP + "step()\n" + ending))
    assert (report["exit_status"], report["output"]) == (0, "")


def test_what_is_no_torch_script_runs_as_it_would(watching):
    (watching.folder / "own").mkdir()
    watching.script("print('own')", "own/sitecustomize.py")
    code = "import sys; print('torch' in sys.modules, any('startup' in each for each in sys.path)); sys.exit(7)"
    report = watching.watch(watching.python, "-c", code, env={**os.environ, "PYTHONPATH": "own"})
    assert (report["exit_status"], report["cause"], report["output"]) == (7, None, "own\nFalse False\n")
    assert "Nothing was recorded" in report["headline"]
    assert watching.watch("sh", "-c", "kill -9 $$")["cause"] == "host-memory"
    for words, reason in [("-- no-such-program", "cannot be started"), ("--out runs/1 -- true", "already holds")]:
        refused = watching.run(watching.cli, "watch", *words.split())
        assert (refused.returncode, reason in refused.stderr) == (2, True)
    assert sorted(path.name for path in (watching.folder / "runs").iterdir()) == ["1", "2"]


@pytest.mark.full
def test_a_failure_that_was_caught_hides_no_leak(watching):
    ending = """
def train_and_evaluate(kept=[]):
    try:
        model(torch.empty(1 << 32, 200))
    except RuntimeError:
        kept += [step().detach() + torch.ones(250_000) for _ in range(30)]
train_and_evaluate()
"""
    report = watching.watch(watching.python, watching.script(LOOP + ending))
    assert (report["cause"], report["origin"]) == ("leak", "train.py:20")
    assert "caught the error at train.py:18" in report["evidence"][-1]


@pytest.mark.full
def test_a_leak_in_a_gradient_hook_has_its_own_line(watching):
    ending = "kept = []\nmodel[0].weight.register_hook(lambda grad: kept.append(grad.abs()))\n"
    ending += "[step(2).item() for _ in range(30)]"
    assert watching.watch(watching.python, watching.script(LOOP + ending))["origin"] == "train.py:16"


@pytest.mark.full
def test_a_sum_of_losses_keeps_its_graphs(watching):
    report = watching.watch(watching.python, watching.script(LOOP + "total = sum(step(2) for _ in range(60))\n"))
    assert (report["cause"], report["origin"]) == ("leak", "train.py:10")


@pytest.mark.full
def test_a_compiled_model_is_compiled_as_without_the_hook(watching):
    ending = """
graphs = []
model = torch.compile(model, backend=lambda code, _: graphs.append(len(code.graph.nodes)) or code, fullgraph=True)
scale = torch.compile(lambda loss: loss.sin() * 2, backend="aot_eager")
print([scale(step().detach()).item().hex() for _ in range(5)], graphs)
"""
    script = watching.script(LOOP + ending)
    report = watching.watch(watching.python, script)
    assert report["output"] == watching.run(watching.python, script).stdout != ""
    assert report["steps"] == 5


@pytest.mark.full
def test_the_hooks_own_memory_is_flat_over_100_000_steps(watching):
    ending = """
import gc, sys
for number in range(100_001):
    nn.MSELoss()(model(torch.randn(1 + number % 5, 200)), torch.zeros(1 + number % 5, 4)).backward()
    optimizer.step()
    optimizer.zero_grad()
    if number in (10_000, 100_000):
        gc.collect()
        print(sys.getallocatedblocks(), open("/proc/self/statm").read().split()[1])
"""
    report = watching.watch(watching.python, watching.script(LOOP.replace("512", "8") + ending))
    blocks, pages, later_blocks, later_pages = map(int, report["output"].split())
    print(f"Python's blocks: {blocks} and {later_blocks}; resident pages: {pages} and {later_pages}")
    assert later_blocks - blocks < 20_000
    assert later_pages - pages < 1000
    assert (report["cause"], report["steps"]) == (None, 100_001)


@pytest.mark.full
def test_every_operator_gives_the_same_bits(watching):
    script = Path(__file__).parent / "every_operator.py"
    plain = watching.run(watching.python, script).stdout.splitlines()
    watched = watching.run(watching.cli, "watch", "--", watching.python, script).stdout.splitlines()
    assert len(plain) > 600
    assert watched == plain


@pytest.mark.full
@pytest.mark.parametrize("version", ["2.1.0", "newest"])
def test_other_versions_of_torch(watching, version):
    """Each has an environment of its own, since an old torch imports onnx and Transformers if it finds them."""
    folder = Path(os.environ["HEADROOM_TORCH"]).parents[1] / "other-torches" / version
    python = folder / "bin/python"
    wanted = ["--upgrade", "torch", "numpy"] if version == "newest" else [f"torch=={version}", "numpy<2"]
    subprocess.run([sys.executable, "-m", "venv", folder], check=True)
    subprocess.run([python, "-m", "pip", "install", "-q", *wanted], check=True)
    found = watching.run(python, "-c", "import torch; print(torch.__version__, torch.__file__)").stdout
    print(found)
    assert str(folder) in found
    check_unchanged(watching, python)
    check_leak(watching, python)
