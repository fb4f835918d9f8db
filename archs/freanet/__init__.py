"""FreANet, from "Harnessing Spatial-Frequency Information for Enhanced Image Restoration"."""

from .mdfe import MDFE
from .mpa import MPA
from .network import FreANet, FreANetS

__all__ = ["MDFE", "MPA", "FreANet", "FreANetS"]
