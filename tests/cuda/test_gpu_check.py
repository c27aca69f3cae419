"""That the GPU check can fail, and counts as passed only what has."""

from speed import judge_speed
from speed_works import WORKS
from verdict import EXIT_STATUS, status_of, verdict_of


def test_only_a_check_that_says_so_has_passed():
    results = [{"passed": True}, {"passed": False}, {"skipped": "why"}, {"measured": "why"}, {"ratio": 9}]
    assert list(map(status_of, results)) == ["passed", "failed", "skipped", "measured", "failed"]


def test_a_skipped_or_unreached_check_leaves_the_whole_incomplete():
    assert verdict_of(["passed", "measured"], 2) == "passed"
    assert verdict_of(["measured"], 1) == "measured"
    assert verdict_of(["passed", "skipped"], 2) == verdict_of(["passed"], 2) == "incomplete"
    assert verdict_of(["skipped", "failed"], 3) == "failed"
    assert EXIT_STATUS["incomplete"] != 0


def test_speed_fails_below_its_target_and_is_otherwise_called_a_measurement():
    def status_at(ratio, gpu, small=False):
        targets = WORKS["fine_tune"].targets_on(gpu)
        return status_of(judge_speed({key: {"ratio": ratio, "target": own} for key, own in targets.items()}, small))

    assert status_at(2.9, "NVIDIA H100 80GB HBM3") == "failed"
    assert status_at(3.1, "NVIDIA H200") == "passed"
    assert status_at(9, "NVIDIA H200", small=True) == "measured"
    assert status_at(9, "Tesla T4") == "measured"
