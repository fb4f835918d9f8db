"""The pictures of one image in all methods, as the metrics saw them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from torch import Tensor

from unmurk.evaluation.folders import naming
from unmurk.evaluation.methods import Method
from unmurk.images import to_array
from unmurk.images.arrays import Pixels
from unmurk.metrics.pixels import as_scored
from unmurk.metrics.protocols import find_protocol


@dataclass(frozen=True)
class Panel:
    label: str
    pixels: Pixels
    scores: dict[str, float] | None = None
    """A method's, for this very picture."""
    is_clean: bool = False


def panels_of(methods: Sequence[Method], index: int) -> list[Panel]:
    """The input, each method that has pictures, and the clean image."""
    protocol = find_protocol(methods[0].results.protocol)
    panels: list[Panel] = []
    degraded: Tensor | None = None
    clean: Tensor | None = None
    for method in methods:
        if method.pictures:
            image = method.runs[0].images[index]
            with naming(f"{method.name}, {image.name}"):
                sides = method.pictures(image.name)
                restored, target = as_scored(protocol, sides.restored, sides.clean)
            degraded = degraded if sides.degraded is None else protocol.prepare(sides.degraded)
            clean = clean if target is None else target
            mark = "\nbrightness set from the target" if protocol.gt_mean and target is not None else ""
            panels.append(Panel(method.name + mark, to_array(restored, np.uint8), image.scores))
    before = [] if degraded is None else [Panel("Input", to_array(degraded, np.uint8))]
    return before + panels + ([] if clean is None else [Panel("Target", to_array(clean, np.uint8), is_clean=True)])
