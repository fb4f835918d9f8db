"""Any optimiser of `torch.optim`, fused where it can be, or a registered one."""

import inspect
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor
from torch.optim import Optimizer

from unmurk.discovery.registry import OPTIMIZERS
from unmurk.errors import UnmurkError, suggest

_OF_TORCH = {
    name: entry
    for name, entry in vars(torch.optim).items()
    if inspect.isclass(entry) and issubclass(entry, Optimizer) and entry is not Optimizer
}
_UNUSABLE = {"LBFGS": "runs the net many times in one step", "SparseAdam": "takes only sparse gradients"}


def find_optimizer(name: str) -> Any:
    if name in _UNUSABLE:
        raise UnmurkError(f"{name} {_UNUSABLE[name]}, so it cannot train these nets")
    known = {**_OF_TORCH, **OPTIMIZERS}
    if name not in known:
        raise UnmurkError(f"Unknown optimiser '{name}'. {suggest(name, known.keys() - _UNUSABLE)}")
    return known[name]


def build_optimizer(name: str, parameters: Iterable[Any], **arguments: Any) -> Optimizer:
    optimizer = find_optimizer(name)
    parameters = [{**each, "params": list(each["params"])} if isinstance(each, dict) else each for each in parameters]
    tensors = [tensor for entry in parameters for tensor in (entry["params"] if isinstance(entry, dict) else [entry])]
    if (
        name in ("Adam", "AdamW", "SGD")
        and not arguments.get("foreach")
        and all(isinstance(parameter, Tensor) and parameter.is_floating_point() for parameter in tensors)
    ):
        arguments.setdefault("fused", True)
    return optimizer(parameters, **arguments)


def load_moments(optimizer: Optimizer, saved: dict[str, Any]) -> None:
    """Load what an optimiser has learnt. Its settings stay those of the option file."""
    optimizer.load_state_dict({"state": saved["state"], "param_groups": optimizer.state_dict()["param_groups"]})
    for parameter, state in optimizer.state.items():
        for key, value in state.items():
            # Fused kernels walk a parameter and its moments through memory together.
            if isinstance(value, Tensor) and value.ndim > 1 and value.shape == parameter.shape:
                state[key] = torch.empty_like(parameter).copy_(value)
