"""Putting existing weights, ours or BasicSR's, into a net."""

from collections.abc import Mapping
from pathlib import Path

from torch import Tensor, nn

from unmurk.errors import UnmurkError
from unmurk.training.logs import logger
from unmurk.weights import find_weights, is_finite, load_weights


def read_tensors(path: Path, key: str | None) -> Mapping[str, Tensor]:
    """The tensors of a weights file. `key` chooses among the nets of a .pth, which gives `params_ema` unasked."""
    return {name.removeprefix("module."): tensor for name, tensor in load_weights(path, key).tensors.items()}


def load_pretrained(net: nn.Module, name_or_file: str, strict: bool, key: str | None) -> None:
    path = find_weights(name_or_file)
    tensors, own = read_tensors(path, key), net.state_dict()
    fitting = {name: tensor for name, tensor in tensors.items() if name in own and tensor.shape == own[name].shape}
    if not fitting:
        raise UnmurkError(f"No tensor of {path} fits network_g")
    if not all(is_finite(fitting[name]) for name, _ in net.named_parameters() if name in fitting):
        raise UnmurkError(f"{path} holds NaN or infinity")
    unfilled, unused = sorted(own.keys() - fitting.keys()), sorted(tensors.keys() - own.keys())
    if strict and (unfilled or unused):
        raise UnmurkError(
            f"{path} does not fit network_g: {len(unfilled)} tensors are missing or of another shape and "
            f"{len(unused)} have no place, such as {(unfilled + unused)[0]}. "
            "Correct network_g, or load what fits with path.strict_load_g: false"
        )
    for names, fate in ((unfilled, "keep their fresh values"), (unused, f"of {path} have no place")):
        if names:
            logger.warning(f"These tensors {fate}: {', '.join(names)}")
    net.load_state_dict(fitting, strict=False)
    logger.info(f"Loaded the weights {path}")
