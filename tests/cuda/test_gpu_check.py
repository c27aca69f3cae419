"""That the GPU check can fail, and counts as passed only what has."""

from speed import judge_speed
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
    assert status_of(judge_speed(0.67, "NVIDIA H100 80GB HBM3", small=False)) == "failed"
    assert status_of(judge_speed(1.6, "NVIDIA H200", small=False)) == "passed"
    assert status_of(judge_speed(9, "NVIDIA H200", small=True)) == "measured"
    assert status_of(judge_speed(9, "Tesla T4", small=False)) == "measured"
