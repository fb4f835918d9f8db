"""Figures for a paper: images by methods with zoomed insets, and score against cost."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from matplotlib import rc_context
from matplotlib.figure import Figure

from unmurk.errors import UnmurkError, suggest
from unmurk.evaluation.gallery import Panel, panels_of
from unmurk.evaluation.methods import Method, leads
from unmurk.evaluation.summary import decimals_of, format_score, heading_of
from unmurk.images.arrays import Pixels
from unmurk.support.files import atomic_path

PAGE_INCHES = 7.0
NARROWEST, WIDEST = 256, 1280
"""A column's width in pixels. Smaller pictures are enlarged by a whole factor, and larger ones are reduced."""

ZOOM = 4
MOST_ROWS = 24
FRAME = (255, 200, 0)
STYLE: Any = {"font.family": ["STIXGeneral", "DejaVu Sans"], "pdf.fonttype": 42, "text.parse_math": False}
COSTS = {
    "parameters": ("parameters", 1e-6, "Parameters (M)"),
    "multiply-adds": ("multiply_adds", 1e-9, "Multiply-adds (G)"),
    "time": ("seconds", 1e3, "Time (ms)"),
}

type Place = tuple[int, int]


def choose_rows(methods: Sequence[Method], wanted: Sequence[str]) -> list[tuple[int, Place | None]]:
    """Each of `wanted` is NAME or NAME@X,Y. With none, the quartiles of the first method's lead, as a fair sample."""
    results = methods[0].results
    if not wanted:
        order = np.argsort(leads(methods, results.names[0]))
        return [(index, None) for index in dict.fromkeys(int(order[len(order) * part // 4]) for part in (3, 2, 1))]
    if len(wanted) > MOST_ROWS:
        raise UnmurkError(f"A figure takes at most {MOST_ROWS} images")
    positions = {image.name: index for index, image in enumerate(results.images)}
    rows = []
    for word in wanted:
        placed = re.fullmatch(r"(.+)@(\d+),(\d+)", word)
        name = placed[1] if placed else word
        index = positions.get(name, positions.get(name.rpartition(".")[0]))
        if index is None:
            raise UnmurkError(f"There is no image '{name}'. {suggest(name, positions)}")
        rows.append((index, (int(placed[2]), int(placed[3])) if placed else None))
    return rows


def draw_images(path: Path, methods: Sequence[Method], chosen: Sequence[tuple[int, Place | None]]) -> None:
    results = methods[0].results
    rows = [panels_of(methods, index) for index, _ in chosen]
    narrowest = min(row[-1].pixels.shape[1] for row in rows)
    width = min(WIDEST, narrowest * -(-NARROWEST // narrowest))
    cells = [_cells(row, place, width) for row, (_, place) in zip(rows, chosen, strict=True)]

    gap = max(2, width // 60)
    across = len(rows[0]) * (width + gap) - gap
    dpi = across / PAGE_INCHES
    points = min(8.0, 64 / len(rows[0]))
    line = round(1.45 * points / 72 * dpi)
    head = line * max(panel.label.count("\n") + 1 for panel in rows[0])
    down = head + sum(len(row[0]) + line for row in cells)

    def write(x: float, y: float, text: str, **style: Any) -> None:
        label = figure.text(x / across, 1 - y / down, text, ha="center", size=points, **style)
        label.set_fontsize(points * min(1, width / max(1, label.get_window_extent().width)))

    with rc_context(STYLE):
        figure = Figure((PAGE_INCHES, (down + 0.01) / dpi), dpi)
        top = head
        for row, pictures in zip(rows, cells, strict=True):
            for column, (panel, picture) in enumerate(zip(row, pictures, strict=True)):
                left, bottom = column * (width + gap), top + len(picture)
                figure.figimage(picture, left, down - bottom, origin="upper")
                if top == head:
                    write(left + width / 2, head - line / 8, panel.label, va="bottom")
                if panel.scores:
                    scores = (format_score(x, "", decimals_of(results, name)) for name, x in panel.scores.items())
                    write(left + width / 2, bottom + line / 2, " / ".join(scores), va="center")
                elif column == (len(row) - 1 if row[-1].is_clean else 0):
                    names = (heading_of(results, name)[:-2] for name in results.names)
                    write(left + width / 2, bottom + line / 2, " / ".join(names), va="center")
            top += len(pictures[0]) + line
        _save(figure, path)


def _cells(row: Sequence[Panel], place: Place | None, width: int) -> list[Pixels]:
    """Each picture at `width`, above the same small part of it with every pixel enlarged to a square."""
    rows, columns = row[-1].pixels.shape[:2]
    scale = width / columns
    zoom = ZOOM * max(1, round(scale))
    size = min(columns, -(-width // zoom)), min(rows, max(1, width // zoom // 2))
    if place and not (place[0] < columns and place[1] < rows):
        raise UnmurkError(f"The place {place[0]},{place[1]} lies outside its picture of {columns}×{rows} pixels")
    x, y = place or _where_they_differ(row, size)
    left, top = min(max(0, x - size[0] // 2), columns - size[0]), min(max(0, y - size[1] // 2), rows - size[1])
    stroke = max(1, width // 200)
    cells = []
    for panel in row:
        pixels = cv2.resize(panel.pixels, (columns, rows), interpolation=cv2.INTER_NEAREST_EXACT)  # a net may enlarge
        method = cv2.INTER_AREA if scale < 1 else cv2.INTER_NEAREST_EXACT
        whole = cv2.resize(pixels, (width, max(1, round(rows * scale))), interpolation=method)
        box = [round(value * scale) for value in (left, top, *size)]
        cv2.rectangle(whole, box, FRAME, stroke)
        part = pixels[top : top + size[1], left : left + size[0]].repeat(zoom, 0).repeat(zoom, 1)[:, :width]
        cv2.rectangle(part := np.ascontiguousarray(part), (0, 0, *part.shape[1::-1]), FRAME, 2 * stroke)
        cells.append(np.concatenate([whole, np.full((2 * stroke, width, 3), 255, np.uint8), part]))
    return cells


def _where_they_differ(row: Sequence[Panel], size: tuple[int, int]) -> Place:
    """The middle of the window where the details of the results and the target differ most, brightness aside."""
    shown = [panel for panel in row if panel.pixels.shape == row[-1].pixels.shape]
    results = [panel for panel in shown if panel.scores or panel.is_clean]
    greys = [panel.pixels.mean(2, dtype=np.float32) for panel in (results if len(results) > 1 else shown)]
    details = np.stack([grey - cv2.GaussianBlur(grey, (0, 0), 4) for grey in greys])
    disagreement = details.std(0) if len(details) > 1 else abs(details[0])
    return cv2.minMaxLoc(cv2.blur(disagreement, size, borderType=cv2.BORDER_CONSTANT))[3]  # type: ignore[return-value]


def draw_costs(path: Path, methods: Sequence[Method], cost: str) -> None:
    """The first metric against one cost, with the seeds' spread, for the methods whose cost is known."""
    field, unit, label = COSTS[cost]
    results = methods[0].results
    metric = results.names[0]
    with rc_context(STYLE | {"font.size": 8}):
        figure = Figure((PAGE_INCHES / 2, 2.7), 300, layout="constrained")
        axes = figure.subplots()
        costs = {method.name: getattr(method.cost, field) * unit for method in methods if method.cost}
        handles = []
        for index, method in enumerate(each for each in methods if each.cost):
            point = costs[method.name], method.results.mean()[metric]
            marker = "osD^vP*Xph<>"[index % 12]
            handles.append(axes.errorbar(*point, method.spread().get(metric), marker=marker, ls="", capsize=2)[0])
        axes.set(xlabel=label, ylabel=heading_of(results, metric))
        axes.set_xscale("log" if max(costs.values()) > 20 * min(costs.values()) else "linear")
        axes.grid(alpha=0.3)
        figure.legend(handles, list(costs), loc="outside upper center", ncols=3, frameon=False, fontsize=6.5)
        _save(figure, path)


def _save(figure: Figure, path: Path) -> None:
    with atomic_path(path) as partial:
        figure.savefig(partial, format=path.suffix[1:].lower(), dpi=figure.dpi)
