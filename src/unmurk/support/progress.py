"""Progress on standard error: a bar on a terminal, and an occasional plain line in a log."""

import sys
import time
from collections.abc import Iterable, Iterator, Sized
from datetime import timedelta
from functools import cache
from typing import Any

SECONDS_BETWEEN_LINES = 15


def track[Item](iterable: Iterable[Item], description: str, total: int | None = None) -> Iterator[Item]:
    """Yield the items of `iterable`. An item counts as done when the next is asked for. Calls may nest."""
    if total is None and isinstance(iterable, Sized):
        total = len(iterable)
    return (_with_bar if sys.stderr.isatty() else _with_lines)(iterable, description, total)


@cache
def _console() -> Any:
    """Nested bars stack only if they share a console."""
    from rich.console import Console

    return Console(stderr=True)


def _with_bar[Item](iterable: Iterable[Item], description: str, total: int | None) -> Iterator[Item]:
    from rich import progress

    with progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeElapsedColumn(),
        progress.TimeRemainingColumn(),
        console=_console(),
        transient=True,
        redirect_stdout=sys.stdout.isatty(),
        refresh_per_second=4,
        speed_estimate_period=600,
    ) as bar:
        task = bar.add_task(description, total=total)
        for item in iterable:
            yield item
            bar.advance(task)


def _with_lines[Item](iterable: Iterable[Item], description: str, total: int | None) -> Iterator[Item]:
    started = last_line = time.monotonic()
    for done, item in enumerate(iterable, 1):
        yield item
        now = time.monotonic()
        if now - last_line >= SECONDS_BETWEEN_LINES and done != total:
            last_line, line = now, f"{description}: {done}"
            if total and done <= total:
                line += f"/{total}, {timedelta(seconds=round((now - started) * (total - done) / done))} left"
            print(line, file=sys.stderr, flush=True)
