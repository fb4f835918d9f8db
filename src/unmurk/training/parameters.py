"""Which parameters train, and with which settings."""

from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase
from typing import Any

from torch import Tensor, nn

from unmurk.errors import UnmurkError
from unmurk.training import distributed
from unmurk.training.logs import logger


def freeze(net: nn.Module, patterns: Sequence[str]) -> None:
    named = dict(net.named_parameters())
    for pattern in patterns:
        for name in _matching(named, pattern, "train.freeze"):
            named[name].requires_grad_(False)
    if patterns and not any(parameter.requires_grad for parameter in named.values()):
        raise UnmurkError("train.freeze leaves nothing to train")


def in_groups(net: nn.Module, settings: Mapping[str, dict[str, Any] | None]) -> list[dict[str, Any]]:
    """For an optimiser. A parameter joins the first pattern that it matches, and those that match none come first."""
    rest = {name: parameter for name, parameter in net.named_parameters() if parameter.requires_grad}
    groups = [
        {"params": [rest.pop(name) for name in _matching(rest, pattern, "train.param_groups")], **arguments}
        for pattern, arguments in settings.items()
        if arguments is not None
    ]
    return [{"params": list(rest.values())}, *groups] if rest else groups


def _matching(named: Mapping[str, Any], pattern: str, key: str) -> list[str]:
    if names := [name for name in named if fnmatchcase(name, pattern) or fnmatchcase(name, f"{pattern}.*")]:
        return names
    starts = ", ".join(dict.fromkeys(name.partition(".")[0] for name in named))
    raise UnmurkError(f"{key}: '{pattern}' matches no parameter that is left. Their names start with: {starts}")


def learnt_by(losses: Mapping[str, Any]) -> dict[str, nn.Parameter]:
    """The losses' own parameters, set up to get the mean gradient over the ranks.

    Those of a module in evaluation mode are frozen instead: it is a pretrained judge, which must not learn to agree.
    """
    learnt = {}
    for key, loss in losses.items():
        for path, module in loss.named_modules(prefix=key) if isinstance(loss, nn.Module) else ():
            for name, parameter in module.named_parameters(prefix=path, recurse=False):
                if parameter.requires_grad_(parameter.requires_grad and module.training).requires_grad:
                    learnt[name] = parameter
    unique = {name: parameter for parameter, name in {parameter: name for name, parameter in learnt.items()}.items()}
    for parameter in unique.values():
        parameter.register_post_accumulate_grad_hook(_average_gradient)
    if unique:
        logger.info(f"These parameters of the losses train too: {', '.join(unique)}")
    return unique


def _average_gradient(parameter: Tensor) -> None:
    assert parameter.grad is not None
    distributed.sum_over_ranks(parameter.grad).div_(distributed.world_size())
