"""Frozen ImageNet VGG features, for the contrastive and perceptual losses."""

import pickle
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor, nn

from unmurk.errors import UnmurkError, suggest

Backbone = Literal["vgg16", "vgg19"]

CONFIGURATIONS = {"vgg16": "D", "vgg19": "E"}  # torchvision's names


class VGGFeatures(nn.Module):
    """The activations called `taps`, such as "relu3_1". Layers past the last of them are left out."""

    def __init__(self, backbone: Backbone, taps: Sequence[str], weights: str | None) -> None:
        super().__init__()
        if backbone not in CONFIGURATIONS:
            raise UnmurkError(f"Unknown VGG backbone '{backbone}'. {suggest(backbone, CONFIGURATIONS)}")
        from torchvision.models import vgg

        with torch.device("meta"):  # no random start: it would cost time and draw from the run's seed
            layers = vgg.make_layers(vgg.cfgs[CONFIGURATIONS[backbone]])
        starts = [0, *(position + 1 for position, layer in enumerate(layers) if isinstance(layer, nn.MaxPool2d))]
        places = [[int(number) for number in tap.removeprefix("relu").split("_")] for tap in taps]
        self.taps = [starts[stage - 1] + 2 * index - 1 for stage, index in places]
        self.smallest_side = 2 ** (places[-1][0] - 1)
        self.features = layers[: self.taps[-1] + 1]

        path = Path(weights).expanduser() if weights else _download(backbone)
        self.features.load_state_dict(_read_matching(path, self.features, backbone), assign=True)
        self.features.requires_grad_(False).to(memory_format=torch.channels_last)

    def forward(self, image: Tensor) -> list[Tensor]:
        if min(image.shape[2:]) < self.smallest_side:
            raise UnmurkError(f"This VGG loss needs crops (gt_size) of at least {self.smallest_side} pixels")
        x = image.contiguous(memory_format=torch.channels_last)
        activations = []
        for position, layer in enumerate(self.features):
            x = layer(x)
            if position in self.taps:
                activations.append(x)
        return activations


def _download(backbone: Backbone) -> Path:
    from huggingface_hub import hf_hub_download

    repository = f"timm/{backbone}.tv_in1k"
    try:
        return Path(hf_hub_download(repository, "model.safetensors"))
    except Exception as error:  # the hub's client raises its HTTP library's errors as they come
        other = next(name for name in CONFIGURATIONS if name != backbone)
        fault = UnmurkError(
            f"Cannot get the pretrained {backbone} from https://huggingface.co/{repository} ({type(error).__name__}). "
            f"Download its model.safetensors elsewhere and give the loss `weights: <that file>`, "
            f"or try `backbone: {other}`."
        )
        vars(fault)["choices"] = ["weights=model.safetensors", f"backbone={other}"]  # for the trainer to spell out
        raise fault from error


def _read_matching(path: Path, layers: nn.Module, backbone: Backbone) -> dict[str, Tensor]:
    try:
        stored = (
            load_file(path) if path.suffix.lower() == ".safetensors" else torch.load(path, "cpu", weights_only=True)
        )
    except (OSError, EOFError, RuntimeError, SafetensorError, pickle.UnpicklingError) as error:
        raise UnmurkError(f"Cannot read the VGG weights {path}: {str(error).partition(chr(10))[0]}") from error
    # The two backbones' early layers have the same shapes: only VGG19 has a fourth convolution in its third stage.
    is_backbone = isinstance(stored, dict) and ("features.16.weight" in stored) == (backbone == "vgg19")
    wanted = layers.state_dict()
    if not is_backbone or any(
        getattr(stored.get(f"features.{k}"), "shape", None) != v.shape for k, v in wanted.items()
    ):
        raise UnmurkError(f"{path} does not hold {backbone} weights from timm or torchvision: check `backbone`")
    return {name: stored[f"features.{name}"].float() for name in wanted}
