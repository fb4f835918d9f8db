"""Applies a protocol and a set of metrics to one image. Validation, tests and `evaluate` all score through here."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

from unmurk.metrics.base import BasicSRFunction, build_metric, measure
from unmurk.metrics.pixels import as_scored
from unmurk.metrics.protocols import find_protocol
from unmurk.support.devices import true_float32


class Scorer:
    def __init__(self, protocol: str = "rgb", metrics: Mapping[str, Mapping[str, Any]] | None = None) -> None:
        """`metrics` is an option file's `val.metrics`: name -> {type, better, ...}. None means the protocol's own."""
        self.protocol = find_protocol(protocol)
        if metrics is None:
            metrics = {kind.lower(): {"type": kind} for kind in self.protocol.metrics}
        self.metrics = {name: build_metric(name, options, self.protocol) for name, options in metrics.items()}
        self.settings = {name: {**metrics[name], "better": metric.better} for name, metric in self.metrics.items()}
        self.names = list(self.metrics)

    @property
    def label(self) -> str:
        return f"{self.protocol.name}: {self.description}"

    @property
    def description(self) -> str:
        """How the scores are made. BasicSR's functions choose their own channels and crop, so they are named."""
        parts = [self.protocol.description]
        for name, metric in self.metrics.items():
            if isinstance(metric, BasicSRFunction):
                options = ", ".join(f"{key}={value}" for key, value in metric.options.items())
                parts.append(f"but {name} is {metric.function.__name__}({options})")
        return "; ".join(parts)

    def higher_is_better(self, name: str) -> bool:
        return self.metrics[name].better == "higher"

    def score(self, restored: Tensor, clean: Tensor | None = None) -> dict[str, float]:
        """Score (3, H, W) floats, on their own device. With no clean image, only the metrics that need none answer."""
        with torch.no_grad(), true_float32(), torch.autocast("cuda" if restored.is_cuda else "cpu", enabled=False):
            restored, clean = as_scored(self.protocol, restored, clean)
            return {
                name: measure(name, metric, restored, clean)
                for name, metric in self.metrics.items()
                if clean is not None or not metric.needs_clean
            }
