"""Building a registered architecture, by name or from a weights file."""

import inspect
import re
from collections.abc import Mapping
from textwrap import shorten
from typing import Any

from torch import Tensor, nn

from unmurk.architecture.acceleration import accelerate
from unmurk.discovery import describe
from unmurk.discovery.registry import ARCHITECTURES
from unmurk.errors import UnmurkError
from unmurk.support.arguments import require_arguments

_FILE_ARGUMENT = re.compile(r"(^|_)(path|file|url|pretrained)$")


def create(name: str, /, accelerated: bool = True, **arguments: Any) -> nn.Module:
    """Build a registered architecture with fresh weights, as in `create("FreANet", preset="dehaze")`.

    Without `accelerated`, nothing is fused: the net runs as its source is written.
    """
    architecture = ARCHITECTURES.find(name)
    require_arguments(f"The architecture '{name}'", architecture, arguments)
    try:
        net = architecture(**arguments)
    except UnmurkError:
        raise
    except Exception as error:
        raise UnmurkError(f"Cannot build '{name}' with the arguments {arguments}: {describe(error)}") from error
    return accelerate(net) if accelerated else net


def spelled_out(network: Mapping[str, Any], net: nn.Module) -> dict[str, Any]:
    """`network` with what its preset and its numeric defaults came to in `net`, since those may change later."""
    parameters = inspect.signature(ARCHITECTURES.find(network["type"])).parameters
    defaults = {name: each.default for name, each in parameters.items() if isinstance(each.default, int | float)}
    return {"type": network["type"], **defaults, **network, **getattr(net, "resolved_arguments", {})}


def rebuild(network: Mapping[str, Any], tensors: Mapping[str, Tensor]) -> nn.Module:
    """The net that a weights file describes, holding its tensors, in evaluation mode. The file is not trusted.

    An architecture that reads its shape from the tensors offers the class method `from_tensors`.
    """
    arguments = dict(network)
    name = arguments.pop("type")
    if name == "VGGFeatureExtractor":  # the one net of BasicSR that downloads a file unasked
        raise UnmurkError(f"The weights name '{name}', which does not restore images")
    architecture = ARCHITECTURES.find(name)
    if hasattr(architecture, "from_tensors"):
        return architecture.from_tensors(tensors).eval()
    net = create(name, **without_files(arguments))
    try:
        net.load_state_dict(tensors)
    except RuntimeError as error:
        raise UnmurkError(f"The weights do not fit '{name}': {shorten(str(error), 400)}") from error
    return net.eval()


def without_files(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Switch off the files that training started from, which the tensors supersede, and refuse any other path."""
    safe = dict(arguments)
    for key, value in arguments.items():
        if key == "pretrained" and value is True:
            safe[key] = False
        elif isinstance(value, str) and _FILE_ARGUMENT.search(key):
            safe[key] = None
        elif re.search(r"[/\\]", str(value)):
            raise UnmurkError(f"The weights give the argument '{key}' a path, and unmurk opens nothing that they name")
    return safe
