"""Ranks that others start: torchrun's, and two on a network between namespaces, as on two machines."""

import json
import os
import shutil
import subprocess
import sys

import pytest
from small_models import write_clips

CONFIG = {
    "model_type": "wav2vec2",
    "conv_dim": [8] * 7,
    "hidden_size": 16,
    "num_hidden_layers": 3,
    "num_attention_heads": 2,
    "intermediate_size": 32,
    "num_conv_pos_embeddings": 8,
    "num_conv_pos_embedding_groups": 2,
}

# The second namespace is held by a process of its own, which waits for its end of the cable.
TWO_MACHINES = """
set -e
export WORLD_SIZE=2 LOCAL_RANK=0 MASTER_ADDR=10.99.0.1 MASTER_PORT=29500
ip link set lo up
RANK=1 unshare --net sh -ec 'touch apart; until ip link show far >/dev/null 2>&1; do sleep 0.05; done
    ip address add 10.99.0.2/24 dev far; ip link set far up; exec "$@"' far "$@" &
until [ -e apart ]; do sleep 0.05; done
ip link add near type veth peer name far netns $!
ip address add 10.99.0.1/24 dev near
ip link set near up
RANK=0 "$@"
wait $!
"""


def losses_of(run):
    events = map(json.loads, (run / "events.jsonl").read_text().splitlines())
    return [event["loss"] for event in events if event["event"] == "step"]


@pytest.fixture
def check_launcher(headroom, tmp_path):
    """Runs the training command behind a launcher's words, and holds it to the same run alone."""
    clips = write_clips(tmp_path, [4000, 9000, 6500, 12000, 5000, 7000])
    (tmp_path / "clips.tsv").write_text("path\tlabel\n" + "".join(f"{c}\t{i % 2}\n" for i, c in enumerate(clips)))
    (tmp_path / "config.json").write_text(json.dumps(CONFIG))
    experiment = tmp_path / "e.toml"
    experiment.write_text(
        '[data]\nsource = "clips.tsv"\nvalidation = 0\n[model]\nsource = "config.json"\n'
        '[train]\nbatch = 4\nepochs = 5\nprecision = "fp32"\n[device]\nuse = "cpu"\n'
    )

    def check(launcher):
        headroom("train", experiment, "--out", tmp_path / "alone")
        train = [os.environ["HEADROOM_CLI"], "train", experiment, "--out", tmp_path / "run", "--json"]
        done = subprocess.run([*launcher, *train], cwd=tmp_path, capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stderr
        report = json.loads(done.stdout)
        assert (report["status"], len(report["ranks"]), report["steps"]) == ("finished", 2, 10)
        assert losses_of(tmp_path / "run") == pytest.approx(losses_of(tmp_path / "alone"), rel=1e-5)

    return check


def test_torchrun_starts_two_ranks(check_launcher):
    options = ["--no-python", "--standalone", "--local-addr=127.0.0.1", "--nproc-per-node=2"]
    check_launcher([sys.executable, "-m", "torch.distributed.run", *options])


def test_two_network_namespaces_train_together(check_launcher):
    apart = ["unshare", "--net", *([] if os.geteuid() == 0 else ["--map-root-user"])]
    cable = ["ip", "link", "add", "near", "type", "veth", "peer", "name", "far"]
    if not shutil.which("ip") or subprocess.run([*apart, *cable], capture_output=True, check=False).returncode != 0:
        pytest.skip("This machine does not let two network namespaces be joined by a veth pair.")
    check_launcher([*apart, "sh", "-c", TWO_MACHINES, "near"])
