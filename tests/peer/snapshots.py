"""Memory snapshots in PyTorch's layout, from a script simulated on a first-fit allocator.

Run with a folder, it writes a few small ones there, as seeds for the fuzzer.
"""

import pickle
import random
import sys
from pathlib import Path

MIB = 2**20
BASE = 0x7F0000000000


def stack(*frames):
    return [{"filename": file, "line": line, "name": name} for file, line, name in frames]


LOAD = stack(("/env/torch/nn/modules/module.py", 780, "_apply"), ("/app/train.py", 12, "main"))
LAYER = stack(("/env/torch/nn/modules/linear.py", 125, "forward"), ("/app/model.py", 51, "forward"))
POOL = stack(("/app/model.py", 77, "forward"))
BACKWARD = stack(("??", 0, "torch::autograd::Engine::evaluate_function(...)"))


class FakeGpu:
    def __init__(self, total):
        self.total, self.segments, self.trace = total, [], []

    def record(self, action, address, size, frames, **more):
        time = 1_700_000_000_000_000 + 40 * len(self.trace)
        entry = {"action": action, "addr": address, "size": size, "stream": 0, "time_us": time, "frames": frames}
        self.trace.append({**entry, **more})

    def blocks(self):
        return [(segment, block) for segment in self.segments for block in segment["blocks"]]

    def allocate(self, requested, frames):
        size = -(-requested // 512) * 512
        kind = "small" if size <= MIB else "large"
        spare = [(s, b) for s, b in self.blocks() if b["state"] == "inactive" and s["segment_type"] == kind]
        segment, block = next(((s, b) for s, b in spare if b["size"] >= size), None) or self.reserve(size, kind, frames)
        if block["size"] > size:
            rest = {**block, "address": block["address"] + size, "size": block["size"] - size}
            segment["blocks"].insert(segment["blocks"].index(block) + 1, rest)
        block.update(size=size, requested_size=requested, state="active_allocated", frames=frames)
        self.record("alloc", block["address"], requested, frames)
        return block

    def reserve(self, size, kind, frames):
        reserved = sum(segment["total_size"] for segment in self.segments)
        total = 2 * MIB if kind == "small" else max(size, 20 * MIB)
        if reserved + total > self.total:
            self.record("oom", 0, size, frames, device_free=self.total - reserved)
            raise MemoryError
        block = {"address": BASE + reserved, "size": total, "requested_size": 0, "state": "inactive", "frames": []}
        segment = {"device": 0, "address": block["address"], "total_size": total, "stream": 0, "segment_type": kind}
        self.segments.append({**segment, "is_expandable": False, "segment_pool_id": (0, 0), "blocks": [block]})
        self.record("segment_alloc", block["address"], total, frames)
        return self.segments[-1], block

    def free(self, block):
        for action in ("free_requested", "free_completed"):
            self.record(action, block["address"], block["requested_size"], BACKWARD)
        block.update(state="inactive", frames=[])

    def snapshot(self, most_entries):
        for segment in self.segments:
            live = sum(block["size"] for block in segment["blocks"] if block["state"] == "active_allocated")
            segment.update(allocated_size=live, active_size=live, requested_size=live)
        settings = {"garbage_collection_threshold": 0.0, "expandable_segments": False, "max_split_size": -1}
        return {"segments": self.segments, "device_traces": [self.trace[-most_entries:]], "settings": settings}


def simulate(steps, leak, total=2**31, layers=6, most_entries=10**6):
    gpu, draw = FakeGpu(total), random.Random(steps)
    try:
        for _ in range(layers):
            gpu.allocate(9 * MIB + 100, LOAD)
        for _ in range(steps):
            saved = [gpu.allocate(draw.choice([24, 32]) * MIB, LAYER) for _ in range(layers)]
            pooled = gpu.allocate(leak or 3000, POOL)
            for block in reversed(saved):
                gpu.free(gpu.allocate(20 * MIB, BACKWARD))
                gpu.free(block)
            if not leak:
                gpu.free(pooled)
    except MemoryError:
        pass
    return gpu.snapshot(most_entries)


if __name__ == "__main__":
    for protocol in range(2, 6):
        small = simulate(3 * protocol, protocol % 2 * 21 * MIB, 300 * MIB, 1, 12 * protocol)
        Path(sys.argv[1], f"{protocol}.pickle").write_bytes(pickle.dumps(small, protocol))
