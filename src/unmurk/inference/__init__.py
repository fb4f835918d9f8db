"""Restoring images and video with trained weights."""

from typing import Literal, get_args

Mode = Literal["auto", "whole", "local", "tiled", "patches", "reduced", "toned", "scales"]
MODES: tuple[str, ...] = get_args(Mode)

AUTO = "auto"
"""The model that chooses among the others."""

DEBLUR = "deblur"
"""The model that has no weights."""

PURPOSES = {
    AUTO: "Looks at each photo, and applies what it needs",
    "lowlight": "Dark photos",
    "dehaze": "Haze and fog by day",
    "weather": "Falling rain and snow, and drops on glass",
    DEBLUR: "Camera shake, and slightly missed focus",
    "freanet-lowlight": "Dark photos, by the paper's net FreANet. Slower",
    "freanet-dehaze": "Haze, by the paper's net FreANet",
    "famamba-weather": "Rain and snow, by the paper's net FA-Mamba. Slower",
}
"""Every shipped model, and what it is for."""
