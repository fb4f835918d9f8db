"""What a metric is, and how it passes for one of BasicSR's metric functions, and they for one of ours."""

import json
from collections.abc import Callable, Mapping
from functools import cache
from inspect import isclass, signature
from math import isnan, nan
from typing import Any, Literal, cast

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from unmurk.discovery.registry import METRICS
from unmurk.errors import UnmurkError
from unmurk.images import to_array, to_tensor
from unmurk.metrics.pixels import as_scored
from unmurk.metrics.protocols import PROTOCOLS, Protocol, find_protocol
from unmurk.support.arguments import require_arguments


class Metric:
    """Subclass this and decorate the class with `@METRICS.register()`. Keys of the option file go to `__init__`."""

    better: Literal["higher", "lower"]
    needs_clean = True
    protocol: Protocol = PROTOCOLS["rgb"]
    """The protocol in force, which has already been applied to the images, except for its choice of channels."""

    def __init__(self) -> None:
        """A metric has no options unless its own `__init__` names some."""

    def __call__(self, restored: Tensor, clean: Any) -> float:
        """Score (3, H, W) RGB in [0, 1], leaving it unchanged. `clean` is alike, or None if it is not needed."""
        raise NotImplementedError

    def __new__(cls, *arguments: Any, img: Any = None, img2: Any = None, **options: Any) -> Any:
        """Stock BasicSR calls a registered metric with two BGR arrays and its options, and expects the score."""
        if img is None:
            return super().__new__(cls)
        if img2 is None and cls.needs_clean:
            raise UnmurkError(f"{cls.__name__} needs clean images, and this dataset has none")
        metric = _stock_metric(cast(type, cls), json.dumps(options))
        restored, clean = (None if bgr is None else to_tensor(bgr[..., ::-1].copy()) for bgr in (img, img2))
        with torch.no_grad():
            return measure(cls.__name__, metric, *as_scored(metric.protocol, cast(Tensor, restored), clean))


@cache
def _stock_metric(kind: type, options_as_json: str) -> Metric:
    options = json.loads(options_as_json)
    protocol = find_protocol(options.pop("protocol", "rgb"))
    return build_metric(kind.__name__, {"type": kind, **options}, protocol)


class BasicSRFunction(Metric):
    """One of BasicSR's metric functions, or a user's in that style."""

    def __init__(self, function: Callable[..., Any], options: dict[str, Any]) -> None:
        self.function, self.options = function, options
        self.needs_clean = "img2" in signature(function).parameters
        self.better = "lower" if function.__name__ == "calculate_niqe" else "higher"

    def __call__(self, restored: Tensor, clean: Any) -> float:
        images = {"img": restored, "img2": clean} if self.needs_clean else {"img": restored}
        return self.function(**{key: self._converted(image) for key, image in images.items()}, **self.options)

    def _converted(self, image: Tensor) -> Tensor | NDArray[Any]:
        if self.function.__name__.endswith("_pt"):  # BasicSR's mark for functions of NCHW tensors
            return image[None]
        return np.ascontiguousarray(to_array(image, np.uint8)[..., ::-1])


def build_metric(name: str, options: Mapping[str, Any], protocol: Protocol) -> Metric:
    options = dict(options)
    if "type" not in options:
        raise UnmurkError(f"The metric '{name}' has no `type`")
    kind, better = options.pop("type"), options.pop("better", None)
    entry = kind if isclass(kind) else METRICS.find(kind)
    if not isclass(entry):
        require_arguments(f"The metric '{name}'", entry, options, "img", "img2")
        metric: Metric = BasicSRFunction(entry, options)
    elif issubclass(entry, Metric):
        require_arguments(f"The metric '{name}'", entry.__init__, options, "self")
        metric = entry(**options)
    else:
        raise UnmurkError(f"The metric class {kind} must derive from unmurk.metrics.base.Metric")
    better = better or getattr(metric, "better", None)
    if better not in ("higher", "lower"):
        raise UnmurkError(f"The metric '{name}' needs `better` to be 'higher' or 'lower', not {better!r}")
    metric.better, metric.protocol = better, protocol
    return metric


def measure(name: str, metric: Metric, restored: Tensor, clean: Tensor | None) -> float:
    try:
        score = float(metric(restored, clean))
    except (np.linalg.LinAlgError, torch.linalg.LinAlgError):  # type: ignore[attr-defined]
        score = nan  # NIQE and IL-NIQE, on a blank image
    if isnan(score):
        raise UnmurkError(f"The metric '{name}' is undefined for this image")
    return score
