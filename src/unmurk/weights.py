"""The weights file: safetensors whose metadata names the architecture, so the file alone rebuilds the net."""

import hashlib
import json
import threading
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.torch
import torch
from safetensors import SafetensorError, safe_open
from torch import Tensor, nn

from unmurk import hub
from unmurk.architecture.building import rebuild
from unmurk.errors import UnmurkError, suggest
from unmurk.support.files import write_atomically

FORMAT_VERSION = 1
METADATA_KEY = "unmurk"
SHIPPED = Path(__file__).parent / "pretrained"

FOREIGN_ARCHITECTURE = "Spandrel"
"""The plugin that gets the tensors of a file with no header of ours."""

_PICKLE_SUFFIXES = {".pth", ".pt", ".ckpt", ".tar", ".pkl", ".bin"}
_OLD_TORCH_START = b"\x80\x02\x8a\n"
_WRAPPING_KEYS = ("params_ema", "params", "state_dict", "model_state_dict", "model", "net")


@dataclass(frozen=True)
class Weights:
    network: dict[str, Any]
    """The `network_g` options: `type` and the architecture's arguments."""

    tensors: Mapping[str, Tensor]

    details: dict[str, Any] = field(default_factory=dict)
    """Facts about the training, such as `iteration`, `crop_size` and `ema`."""

    path: Path | None = None
    """The file that they were read from."""

    def header(self) -> str:
        described = {"format_version": FORMAT_VERSION, "network": self.network, "details": self.details}
        return json.dumps(described | {"checksum": checksum_of(self.tensors)})

    def build(self) -> nn.Module:
        """The net with these weights, in float32 and in evaluation mode."""
        try:
            with _no_larger_than(self.tensors):
                net = rebuild(self.network, self.tensors)
            for name, parameter in net.named_parameters():
                if name in self.tensors and not self.tensors[name].is_floating_point():
                    raise UnmurkError(f"'{name}' is stored as {self.tensors[name].dtype}, not as floating point")
                if not is_finite(parameter):
                    raise UnmurkError(f"'{name}' holds NaN or infinity. Try an earlier checkpoint")
        except UnmurkError as error:
            raise UnmurkError(f"Cannot use the weights{f' {self.path}' if self.path else ''}: {error}") from error
        return net


def checksum_of(tensors: Mapping[str, Tensor]) -> str:
    """The SHA-256 of the tensors' bytes, in the order of their names."""
    digest = hashlib.sha256()
    for name in sorted(tensors):
        digest.update(tensors[name].detach().cpu().flatten().contiguous().view(torch.uint8).numpy().data)
    return digest.hexdigest()


def is_finite(tensor: Tensor) -> bool:
    """In one pass with no copy: NaN spreads to both extremes."""
    return tensor.numel() == 0 or bool(torch.stack(tensor.detach().aminmax()).isfinite().all())


@contextmanager
def _no_larger_than(tensors: Mapping[str, Tensor]) -> Iterator[None]:
    """Stop a constructor whose parameters outgrow the file, as with `width: 100000`, before it fills them."""
    # Generous, so that a mere mismatch gets the more exact message, and parameters may be registered anew.
    parameters_left = 4 * len(tensors) + 10_000
    elements_left = 4 * sum(tensor.numel() for tensor in tensors.values()) + 50_000_000
    builder = threading.get_ident()

    def charge(module: nn.Module, name: str, parameter: nn.Parameter) -> None:
        nonlocal parameters_left, elements_left
        if threading.get_ident() == builder and not nn.parameter.is_lazy(parameter):
            parameters_left, elements_left = parameters_left - 1, elements_left - parameter.numel()
            if min(parameters_left, elements_left) < 0:
                raise UnmurkError("the architecture's arguments describe a far larger net than the file holds")

    with nn.modules.module.register_module_parameter_registration_hook(charge):
        yield


def shipped_names() -> list[str]:
    return sorted(path.stem for path in SHIPPED.glob("*.safetensors"))


def find_weights(name_or_file: str | Path) -> Path:
    """The file of a shipped model, of a packed folder or of a Hugging Face repository, or the named file."""
    path, names = Path(name_or_file).expanduser(), shipped_names()
    if name_or_file in names:
        return SHIPPED / f"{path.name}.safetensors"
    if hub.is_address(str(name_or_file)):
        return hub.download(str(name_or_file))
    if found := next((file for file in (path, path / hub.PACKED_NAME) if file.is_file()), None):
        return found
    if path.is_dir():
        raise UnmurkError(f"{path} is a folder. Name a weights file, such as models/net_g_latest.safetensors in a run")
    if path.suffix or len(path.parts) > 1:
        hint = f". For a Hugging Face repository, write hf://{path}" if len(path.parts) == 2 and not path.suffix else ""
        raise UnmurkError(f"The weights file {path} does not exist{hint}")
    raise UnmurkError(f"'{name_or_file}' is neither a weights file nor a shipped model. {suggest(path.name, names)}")


def save_weights(weights: Weights, path: Path) -> None:
    # Copies, because safetensors refuses tied parameters.
    tensors = {name: tensor.detach().cpu().contiguous().clone() for name, tensor in weights.tensors.items()}
    write_atomically(path, safetensors.torch.save(tensors, {METADATA_KEY: weights.header()}))


def load_weights(path: Path, key: str | None = None) -> Weights:
    """Read safetensors, or the tensors of a .pth, where `key` may choose among its nets. Nothing in either is run."""
    path = Path(path)
    try:
        header, tensors = (
            _read_pickle(path, key) if path.suffix.lower() in _PICKLE_SUFFIXES else _read_safetensors(path)
        )
        if header is None:
            return Weights({"type": FOREIGN_ARCHITECTURE}, tensors, path=path)
        network, details = _parse_header(header, tensors)
    except SafetensorError as error:
        raise UnmurkError(f"Cannot read the weights {path}: it is truncated or not safetensors ({error})") from error
    except (OSError, ValueError) as error:
        raise UnmurkError(f"Cannot read the weights {path}: {error}") from error
    return Weights(network, tensors, details, path)


def _read_safetensors(path: Path) -> tuple[str | None, dict[str, Tensor]]:
    with safe_open(path, framework="pt") as file:
        return (file.metadata() or {}).get(METADATA_KEY), {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118


def _read_pickle(path: Path, key: str | None) -> tuple[str | None, dict[str, Tensor]]:
    # A best score is often saved as a numpy number. These rebuild one from bytes, under numpy's old and new names.
    scalar = np.float64().__reduce__()[0]
    numbers: list[Any] = [
        scalar,
        (scalar, "numpy.core.multiarray.scalar"),
        np.dtype,
        *(type(np.dtype(code)) for code in "?iqlefd"),
    ]
    new = [each for each in dict.fromkeys(numbers) if each not in torch.serialization.get_safe_globals()]
    with path.open("rb") as file, warnings.catch_warnings(action="ignore"), torch.serialization.safe_globals(new):
        start = file.peek()[: len(_OLD_TORCH_START)]
        try:
            content = torch.load(file, map_location="cpu", weights_only=True)
        except Exception as error:  # torch's own message advises loading it unsafely
            if "zipfile format" in str(error) and start == _OLD_TORCH_START:
                cure = "If you trust it, save it again: torch.save(torch.load(OLD, weights_only=False), NEW)"
                raise ValueError(f"it is in the format from before torch 1.6, which could run code. {cure}") from error
            raise ValueError("it is damaged, or holds objects other than tensors, which could run code") from error
    content = content if isinstance(content, Mapping) else {}
    if key not in (None, *_WRAPPING_KEYS[:2]) and key not in content:
        raise ValueError(f"it has no entry '{key}'. {suggest(str(key), list(map(str, content))[:10])}")
    state = next((content[each] for each in (key, *_WRAPPING_KEYS) if isinstance(content.get(each), Mapping)), content)
    # torch.compile wraps a net, and so renames its tensors.
    tensors = {
        str(name).replace("_orig_mod.", ""): tensor for name, tensor in state.items() if isinstance(tensor, Tensor)
    }
    if not tensors:
        raise ValueError(f"it has no named tensors, at its top or under {', '.join(_WRAPPING_KEYS)}")
    return content.get(METADATA_KEY), tensors


def _parse_header(text: str, tensors: Mapping[str, Tensor]) -> tuple[dict[str, Any], dict[str, Any]]:
    try:
        header = json.loads(text)
    except (ValueError, TypeError, RecursionError) as error:
        raise ValueError("its header is not JSON") from error
    match header:
        case {"format_version": int(version)} if version > FORMAT_VERSION:
            raise ValueError(f"it has weights format {version}. Upgrade unmurk to read it")
        case {"checksum": checksum} if checksum != checksum_of(tensors):
            raise ValueError("its tensors do not match its checksum. It is damaged, or another program changed it")
        case {"format_version": int(), "network": {"type": str()} as network, "details": dict(details)}:
            return network, details
    raise ValueError("its header needs a format_version, a network with a type, and details")
