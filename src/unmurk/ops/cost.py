"""Lets an operator tell `unmurk.complexity` what it costs."""

from collections import Counter
from contextvars import ContextVar

counting: ContextVar[Counter[str] | None] = ContextVar("counting", default=None)


def declare_cost(kind: str, multiply_adds: int) -> None:
    """Add to the count in progress. For an operator that returns at once when its input is on the meta device."""
    if (counts := counting.get()) is not None:
        counts[kind] += multiply_adds
