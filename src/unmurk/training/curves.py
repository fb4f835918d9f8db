"""The picture of a run's losses, learning rate and validation scores."""

import math
from collections.abc import Mapping
from pathlib import Path

from unmurk.support.files import atomic_path

History = dict[str, dict[int, float]]
"""Series name -> iteration -> value."""

COLUMNS = 3


def draw_curves(history: Mapping[str, Mapping[int, float]], path: Path) -> None:
    from matplotlib.figure import Figure  # slow to import; and unlike pyplot it needs no display

    columns, rows = min(COLUMNS, len(history)), math.ceil(len(history) / COLUMNS)
    figure = Figure(figsize=(4.2 * columns, 3 * rows))
    figure.subplots_adjust(0.2 / columns, 0.17 / rows, 0.98, 1 - 0.12 / rows, wspace=0.3, hspace=0.42)
    for number, (name, series) in enumerate(history.items(), 1):
        axes = figure.add_subplot(rows, columns, number)
        axes.plot(list(series), list(series.values()), marker="." if len(series) < 50 else "", linewidth=1)
        axes.set_title(name, fontsize=10, parse_math=False)
        axes.set_xlabel("iteration")
        axes.ticklabel_format(scilimits=(-3, 5))
        axes.grid(alpha=0.3)
    with atomic_path(path) as partial:
        figure.savefig(partial, dpi=90)
