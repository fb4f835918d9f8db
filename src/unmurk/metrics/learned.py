"""Metrics with trained weights, from optional libraries. The option `weights` names a folder that holds the file."""

import pickle
import warnings
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from unmurk.discovery.registry import METRICS
from unmurk.errors import UnmurkError, import_extra
from unmurk.metrics.base import Metric

PYIQA_REPOSITORY = "chaofengc/IQA-PyTorch-Weights"


@METRICS.register()
class LPIPS(Metric):
    """Version 0.1 on AlexNet, by its authors' package, which holds the linear layers. AlexNet is torchvision's."""

    better = "lower"

    def __init__(self, weights: str | None = None) -> None:
        lpips = import_extra("lpips", "lpips")
        from torchvision.models import AlexNet_Weights

        source = AlexNet_Weights.IMAGENET1K_V1
        name = Path(source.url).name
        try:
            alexnet = _load_tensors(_file_in(weights, [name])) if weights else source.get_state_dict(weights_only=True)
        except OSError as error:
            raise _no_download(source.url, error) from error
        # The package draws random weights first, with arguments that torchvision has deprecated.
        with torch.random.fork_rng(devices=[]), warnings.catch_warnings(action="ignore", category=UserWarning):
            self.net = lpips.LPIPS(net="alex", pretrained=False, pnet_rand=True, verbose=False)
        # Its own weights are in the old format, which torch reads only as trusted. They are installed code, as it is.
        own = Path(str(lpips.__file__)).parent / "weights/v0.1/alex.pth"
        self.net.load_state_dict(torch.load(own, map_location="cpu", weights_only=False), strict=False)
        try:  # its "slice2.3.weight" is torchvision's "features.3.weight"
            trunk = self.net.net
            trunk.load_state_dict({key: alexnet[f"features.{key.partition('.')[2]}"] for key in trunk.state_dict()})
        except (KeyError, TypeError, RuntimeError) as error:
            raise UnmurkError(f"{name} in {weights} is not torchvision's AlexNet: {error}") from error

    def __call__(self, restored: Tensor, clean: Tensor) -> float:
        _require_size("LPIPS", restored, 31)
        return self.net.to(restored.device)(restored[None], clean[None], normalize=True).item()


class _NoReference(Metric):
    """A no-reference metric of pyiqa, which is licensed for non-commercial use only."""

    better = "lower"
    needs_clean = False
    file_names: tuple[str, ...]
    """The file's name on the hub, then others that it goes by."""

    def __init__(self, weights: str | None = None) -> None:
        pyiqa = import_extra("pyiqa", "iqa")
        path = _file_in(weights, self.file_names) if weights else _download(self.file_names[0])
        if path.suffix == ".pth":
            _load_tensors(path)  # pyiqa would run any code in the file, so first prove that it holds none
        name = type(self).__name__
        try:
            self.net = pyiqa.create_metric(name.lower(), device="cpu", pretrained_model_path=str(path))
        except Exception as error:  # SciPy's reader and pyiqa have no common error for a wrong file
            raise UnmurkError(f"{path} does not hold the weights of {name}: {error}") from error

    def __call__(self, restored: Tensor, clean: Any) -> float:
        _require_size(type(self).__name__, restored, 16)
        return self.net.to(restored.device)(restored[None]).item()


@METRICS.register("ILNIQE", "IL-NIQE")
class ILNIQE(_NoReference):
    file_names = ("ILNIQE_templateModel.mat", "templateModel.mat")


@METRICS.register()
class BRISQUE(_NoReference):
    file_names = ("brisque_svm_weights.pth",)


def _require_size(metric: str, image: Tensor, side: int) -> None:
    if min(image.shape[1:]) < side:
        raise UnmurkError(f"{metric} needs at least {side}×{side} pixels, not {image.shape[2]}×{image.shape[1]}")


def _file_in(folder: str, names: list[str] | tuple[str, ...]) -> Path:
    for name in names:
        if (path := Path(folder).expanduser() / name).is_file():
            return path
    raise UnmurkError(f"The folder of metric weights, {folder}, has no {' or '.join(names)}")


def _download(name: str) -> Path:
    from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download(PYIQA_REPOSITORY, name))
    except OSError as error:
        raise _no_download(f"{name} from the Hugging Face repository {PYIQA_REPOSITORY}", error) from error


def _no_download(what: str, error: Exception) -> UnmurkError:
    return UnmurkError(
        f"Cannot download {what} ({type(error).__name__}). Put the file in a folder, "
        "and name that with --metric-weights or the metric's option `weights`."
    )


def _load_tensors(path: Path) -> Any:
    try:
        return torch.load(path, map_location="cpu", weights_only=True)
    except (pickle.UnpicklingError, RuntimeError, EOFError, KeyError, IndexError) as error:
        raise UnmurkError(f"{path} is damaged, or holds more than tensors") from error
