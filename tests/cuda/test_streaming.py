"""What a streamed step sends over the bus, read from the simulator's log."""

import itertools
import re
from collections import Counter

import pytest
from harness import SMALL_MODEL, read_tensors
from test_faults import Job

LAYERS, CLIPS, FRAMES = 6, 3, 49
MODEL = {**SMALL_MODEL, "num_hidden_layers": LAYERS, "intermediate_size": 1024, "layerdrop": 0, "mask_time_prob": 0}
UP, DOWN = "pinned to device", "device to pinned"


def copy_in(call):
    """Its bytes and its way, or None."""
    copy = re.fullmatch(r"(\d+) bytes, (.*)", call[3]) if call[1] == "copy" else None
    return copy and (int(copy[1]), copy[2])


def bytes_of(calls, way):
    return sum(copy[0] for copy in map(copy_in, calls) if copy and copy[1] == way)


def streamed_step(folder, clips):
    """The calls of a run's second step, and the bytes of each block's weights from the CNN up."""
    job = Job(folder, {})
    harness = job.harness
    settings = {"memory.strategy": "smallest", "memory.cache": "off", "train.precision": "bf16"}
    job.words, job.settings = harness.experiment(
        MODEL, harness.write_clips([16000] * clips), {**settings, "train.epochs": 2}
    )
    run, (calls,) = job.undisturbed()
    tensors = read_tensors(run / "checkpoints/frozen.safetensors") | read_tensors(
        run / "checkpoints/last/model.safetensors"
    )
    blocks = ["feature_extractor", "feature_projection", "pos_conv_embed|encoder.layer_norm"]
    blocks += [rf"encoder.layers.{layer}\." for layer in range(LAYERS)]
    sizes = [sum(4 * tensor.numel() for name, tensor in tensors.items() if re.search(block, name)) for block in blocks]
    # A step starts as the CNN's weights leave.
    starts = [place for place, call in enumerate(calls) if copy_in(call) == (sizes[0], f"{UP}, aside")]
    assert len(starts) == 2
    last = max(place for place, call in enumerate(calls) if bytes_of([call], f"{DOWN}, aside"))
    return calls[starts[1] : last + 1], sizes


@pytest.fixture(scope="module")
def step(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HEADROOM_CACHE", str(tmp_path_factory.mktemp("cache")))
        return streamed_step(tmp_path_factory.mktemp("step"), CLIPS)


def test_weights_cross_once_each_way_whatever_the_batch(step, tmp_path):
    for calls, sizes in (step, streamed_step(tmp_path, 2)):
        assert bytes_of(calls, f"{UP}, aside") == sizes[0] + 2 * sum(sizes[1:])
        assert bytes_of(calls, f"{DOWN}, aside") == sum(sizes[1:])


def test_each_value_crosses_as_often_as_it_must_and_all_is_pinned(step):
    calls, _ = step
    copies = Counter(filter(None, map(copy_in, calls)))
    assert not [copy for copy in copies if "pageable" in copy[1]]
    hidden = 4 * FRAMES * MODEL["hidden_size"]
    outputs = LAYERS + 2
    # Each output and its gradient go home. The output comes back for the next block, and again to recompute that.
    assert copies[hidden, DOWN] == CLIPS * 2 * outputs
    assert copies[hidden, UP] == CLIPS * (3 * outputs - 1)


def test_each_prefetch_is_issued_before_the_work_that_hides_it(step):
    calls, sizes = step

    def fetched_ahead(work):
        ahead = list(itertools.takewhile(lambda call: call[1] != "launch", work))
        assert len(ahead) < len(work)
        assert bytes_of(ahead, f"{UP}, aside") == bytes_of(work, f"{UP}, aside")
        return bytes_of(ahead, f"{UP}, aside")

    # Going forward, a block's work ends as its last micro-batch's output goes home.
    outputs = [place + 1 for place, call in enumerate(calls) if bytes_of([call], DOWN)]
    ends = [0, *outputs[CLIPS - 1 :: CLIPS][: len(sizes)]]
    forward = [fetched_ahead(calls[first:end]) for first, end in itertools.pairwise(ends)]
    assert forward == [sizes[0] + sizes[1], *sizes[2:], 0]

    # Going back, it ends as its gradient does.
    sent = itertools.accumulate(bytes_of([call], f"{DOWN}, aside") for call in calls)
    firsts = {total: place + 1 for place, total in reversed(list(enumerate(sent)))}
    ends = [firsts[total] for total in itertools.accumulate(reversed(sizes[1:]))]
    assert [fetched_ahead(calls[first:end]) for first, end in itertools.pairwise(ends)] == [*sizes[-3:0:-1], 0]
