"""Restoring images and video with trained weights."""

from typing import Literal, get_args

Mode = Literal["auto", "whole", "local", "tiled", "patches", "reduced", "toned", "scales"]
MODES: tuple[str, ...] = get_args(Mode)

AUTO = "auto"
"""The model that chooses among the others."""

DEBLUR = "deblur"
"""The model that has no weights."""
