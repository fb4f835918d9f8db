"""UnmurkNet: our own light architecture, from neither paper. docs/unmurknet.md describes it."""

from .network import UnmurkNet

__all__ = ["UnmurkNet"]
