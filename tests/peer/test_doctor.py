"""The doctor on what PyTorch and Python really write."""

import collections
import json
import os
import pickle
import subprocess
import traceback

import pytest
import torch
from snapshots import MIB, simulate
from torch.cuda import _memory_viz


def cli(*words, text=None, status=0):
    command = [os.environ["HEADROOM_CLI"], *map(str, words), "--json"]
    done = subprocess.run(command, input=text, capture_output=True, text=True, check=False)
    assert done.returncode == status, done.stderr
    return json.loads(done.stdout)


def summary(monkeypatch, allocated, count, abbreviated):
    stats = collections.defaultdict(int, {"num_ooms": 0, "num_alloc_retries": 0})
    for name, current in (("allocated_bytes", allocated), ("reserved_bytes", 2 * allocated), ("allocation", count)):
        for column, factor in (("current", 1), ("peak", 2), ("allocated", 9001), ("freed", 9000)):
            stats[f"{name}.all.{column}"] = stats[f"{name}.large_pool.{column}"] = current * factor
    monkeypatch.setattr(torch.cuda.memory, "memory_stats", lambda device: stats)
    return torch.cuda.memory_summary(3, abbreviated)


@pytest.mark.parametrize("abbreviated", [False, True])
def test_reads_torchs_own_tables(monkeypatch, abbreviated):
    for allocated in (512, 700 * 1024, 300 * MIB, 40000 * MIB):
        figures = cli("doctor", "-", text=repr(summary(monkeypatch, allocated, 900, abbreviated)))["figures"]
        assert figures == {"allocated_bytes": allocated, "reserved_bytes": 2 * allocated, "device": 3}
    for counts, cause in (([900, 900, 901], "unknown"), ([900, 1400, 1900], "leak"), ([900, 800_000], "leak")):
        log = "".join(summary(monkeypatch, count * MIB // 64, count, abbreviated) for count in counts)
        assert cli("doctor", "-", text=log)["cause"] == cause


def test_reads_a_real_failure_of_the_cpu_allocator():
    with pytest.raises(RuntimeError) as failure:
        torch.empty(2**42, dtype=torch.uint8)
    report = cli("doctor", "-", text="".join(traceback.format_exception(failure.value)))
    assert (report["cause"], report["figures"]) == ("host-memory", {"requested_bytes": 2**42})


@pytest.mark.parametrize("protocol", [2, 3, 4, 5])
@pytest.mark.parametrize("most_entries", [10**6, 700])
def test_a_snapshot_ends_at_the_totals_of_torchs_own_reader(tmp_path, protocol, most_entries):
    snapshot = simulate(200, 21 * MIB, most_entries=most_entries)
    file = tmp_path / "snapshot.pickle"
    file.write_bytes(pickle.dumps(snapshot, protocol))
    report = cli("doctor", file)
    totals = _memory_viz.segsum(snapshot)
    assert f"total_allocated: {_memory_viz.Bytes(report['figures']['allocated_bytes'])}" in totals
    assert f"total_reserved: {_memory_viz.Bytes(report['figures']['reserved_bytes'])}" in totals
    assert report["figures"]["allocated_bytes"] == sum(each["allocated_size"] for each in snapshot["segments"])
    assert report["cause"] == "leak"
    assert "model.py:77 forward" in report["evidence"][1]


def test_a_healthy_snapshot_has_no_cause(tmp_path):
    (tmp_path / "s.pickle").write_bytes(pickle.dumps(simulate(40, 0)))
    assert cli("doctor", tmp_path / "s.pickle")["cause"] == "unknown"
    assert cli("memory", tmp_path / "s.pickle")["parts"]["weights"] == 6 * (9 * MIB + 512)


@pytest.mark.parametrize("protocol", [2, 4])
def test_a_pickle_that_would_run_code_is_refused_by_name(tmp_path, protocol):
    class Maker:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    (tmp_path / "s.pickle").write_bytes(pickle.dumps({"segments": [Maker()]}, protocol))
    assert "asks for posix.mkdir" in cli("doctor", tmp_path / "s.pickle", status=2)["error"]["message"]
    assert not (tmp_path / "made").exists()
