"""The timeline and the doctor, on what this device's allocator really does."""

import csv
import shutil
import traceback

import torch
from harness import Harness, Settings

KINDS = ("weights", "gradients", "optimizer", "activations", "workspace", "left_over")


def breakdown(harness: Harness) -> Settings:
    """At every sample of two steps, the kinds of tensors explain the allocator's total."""
    clips = harness.write_clips([16000, 30000] if harness.small else [80000, 160000])
    run = harness.train(harness.model, clips, {"train.epochs": 2})["run"]
    table = harness.new_path(".csv")
    harness.cli(["memory", run, "--csv", table], {})
    warnings = harness.cli(["doctor", run], {})["warnings"]
    shutil.rmtree(run)
    rows = list(csv.DictReader(table.read_text().splitlines()))
    rest = [int(row["allocated_bytes"]) - sum(int(row[f"{kind}_bytes"]) for kind in KINDS) for row in rows]
    left_over = max(int(row["left_over_bytes"]) for row in rows)
    allowed = 0 if harness.device == "cpu" else 2**20
    return {
        "passed": min(rest) >= 0 and max(rest) + left_over <= allowed and not warnings,
        "moments": len(rows),
        "unattributed_bytes": max(rest),
        "left_over_bytes": left_over,
    }


def doctor(harness: Harness) -> Settings:
    """A script leaks until it reaches a memory fraction. The doctor reads its message and its snapshot."""
    if harness.device == "cpu":
        return {"skipped": "Only a GPU has PyTorch's message and snapshots."}
    log, snapshot = harness.new_path(".log"), harness.new_path(".pickle")
    width, cap = (256, 2**28) if harness.small else (4096, 2**30)
    layer = torch.nn.Linear(width, width).to(harness.device)
    kept = []
    torch.cuda.empty_cache()
    torch.cuda.set_per_process_memory_fraction(cap / torch.cuda.mem_get_info(harness.device)[1], harness.device)
    torch.cuda.memory._record_memory_history()
    try:
        while True:
            kept.append(layer(torch.ones(4096 if harness.small else 1024, width, device=harness.device)))
            kept[-1].sum().backward()
    except torch.OutOfMemoryError:
        log.write_text(traceback.format_exc())
        torch.cuda.memory._dump_snapshot(str(snapshot))
    finally:
        kept.clear()
        torch.cuda.memory._record_memory_history(None)
        torch.cuda.set_per_process_memory_fraction(1.0, harness.device)
        torch.cuda.empty_cache()
    causes = [harness.cli(["doctor", file], {})["cause"] for file in (log, snapshot)]
    return {"passed": causes == ["memory-cap", "leak"], "causes": causes}
