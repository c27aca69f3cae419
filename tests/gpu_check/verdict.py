"""What a check's figures come to, and what all of them do. Only a check that could have failed counts as passed."""

from collections import Counter
from typing import Any

EXIT_STATUS = {"passed": 0, "measured": 0, "failed": 1, "incomplete": 3}


def status_of(result: dict[str, Any]) -> str:
    """A check gives "passed", or "skipped" with the reason, or "measured" with the reason why it has no target."""
    if "passed" in result:
        return "passed" if result["passed"] else "failed"
    return next((status for status in ("skipped", "measured") if status in result), "failed")


def verdict_of(statuses: list[str], wanted: int) -> str:
    if "failed" in statuses:
        return "failed"
    if "skipped" in statuses or len(statuses) < wanted:
        return "incomplete"
    return "passed" if "passed" in statuses else "measured"


def tally(statuses: list[str]) -> str:
    counts = Counter(statuses)
    return ", ".join(f"{counts[status]} {status}" for status in ("passed", "failed", "skipped", "measured"))
