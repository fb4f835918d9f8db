"""FA-Mamba, with one file for each module of its paper."""

from .afsm import AFSM
from .network import FAMamba

__all__ = ["AFSM", "FAMamba"]
