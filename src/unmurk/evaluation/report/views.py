"""What a net's modules respond to in one photo, for any net with a method `views(image) -> {name: (H, W) map}`."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from PIL import Image

from unmurk.errors import UnmurkError
from unmurk.evaluation.report import pictures
from unmurk.images import read_rgb, to_tensor
from unmurk.images.encoding import to_8_bits
from unmurk.inference.restorer import load

LONGEST_SIDE = 1024  # the net sees the photo whole


@dataclass(frozen=True)
class FeatureMap:
    name: str
    picture: str
    low: float
    high: float


@dataclass(frozen=True)
class Views:
    model: str
    photo_name: str
    photos: dict[str, str]
    maps: list[FeatureMap]


@torch.no_grad()
def draw_views(photo: Path, model: str, device: torch.device) -> Views:
    restorer = load(model, device=device, mode="whole")
    if not callable(views := getattr(restorer.net, "views", None)):
        raise UnmurkError(f"{model} is a {type(restorer.net).__name__}, which offers no views. FreANet does.")
    image = Image.fromarray(to_8_bits(read_rgb(photo)))
    image.thumbnail((LONGEST_SIDE, LONGEST_SIDE), Image.Resampling.LANCZOS)
    pixels = np.array(image)
    maps = []
    for name, view in views(to_tensor(pixels)[None].to(device)).items():
        values = view.float().cpu()
        low, high = values.quantile(torch.tensor([0.01, 0.99])).tolist()
        maps.append(
            FeatureMap(
                name, pictures.data_address(pictures.heat_map(values, low, high, "inferno", LONGEST_SIDE)), low, high
            )
        )
    photos = {"degraded": pictures.embed(pixels), "restored": pictures.embed(restorer(pixels))}
    return Views(Path(model).name, photo.name, photos, maps)
