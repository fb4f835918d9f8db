"""The row that every benchmark reports."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Row:
    """One measurement beside its baseline. Both are costs, so the ratio `baseline / ours` is the gain."""

    work: str
    ours: float
    baseline: float | None = None
    baseline_name: str = "plain"
    unit: str = "s"
