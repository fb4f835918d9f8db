"""Wavelets other than Haar, through the filter banks of pytorch_wavelets.

Edges are periodic, the one mode in which bands are exactly half the size. That library wraps a signal round only once,
which is wrong when the filter is the longer of the two, so signals are extended here first. Gradients come from
autograd: its hand-written ones fail under autocast.
"""

import pywt
import torch
from torch import Tensor

from unmurk.errors import UnmurkError, suggest
from unmurk.support.libraries import import_pytorch_wavelets

# The discrete Meyer wavelet is left out: its inverse is only approximate.
NAMES = [name for name in pywt.wavelist(kind="discrete") if name != "dmey"]
_banks = import_pytorch_wavelets().dwt.lowlevel


def check(wavelet: str) -> None:
    if wavelet not in NAMES:
        raise UnmurkError(f"Unknown wavelet '{wavelet}'. {suggest(wavelet, NAMES)}")


def dwt(x: Tensor, wavelet: str) -> Tensor:
    x, (low, high, _, _) = _with_filters(x, wavelet)
    margin = len(low) // 2
    with torch.autocast(x.device.type, enabled=False):
        for axis in (3, 2):
            x = _banks.afb1d(_extended(x, axis, 2 * margin), low.flip(0), high.flip(0), "periodization", axis)
            x = x.narrow(axis, margin, x.shape[axis] - 2 * margin)
    return x.unflatten(1, (-1, 4)).transpose(1, 2).flatten(1, 2)  # it keeps each channel's four bands together


def iwt(bands: Tensor, wavelet: str) -> Tensor:
    x, (_, _, low, high) = _with_filters(bands, wavelet)
    margin = len(low) // 2
    x = x.unflatten(1, (2, 2, -1)).transpose(1, 2).flatten(1, 3)  # LL, HL, LH, HH: halves that differ by height
    with torch.autocast(x.device.type, enabled=False):
        for axis in (2, 3):
            x = _banks.sfb1d(*_extended(x, axis, margin).chunk(2, 1), low, high, "periodization", axis)
            x = x.narrow(axis, 2 * margin, x.shape[axis] - 4 * margin)
    return x


def _with_filters(x: Tensor, wavelet: str) -> tuple[Tensor, Tensor]:
    check(wavelet)
    x = x.to(torch.promote_types(x.dtype, torch.float32))
    return x, torch.tensor(pywt.Wavelet(wavelet).filter_bank, dtype=x.dtype, device=x.device)


def _extended(x: Tensor, axis: int, margin: int) -> Tensor:
    size = x.shape[axis]
    position = torch.arange(-margin, size + margin, device=x.device)
    return x.index_select(axis, position % position.new_full((1,), size))
