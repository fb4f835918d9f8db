"""Weights as a function from image to image."""

import math
from collections.abc import Callable, Iterable, Mapping
from contextlib import nullcontext
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from unmurk.architecture import as_fractions, run_padded, traits_of
from unmurk.errors import UnmurkError, suggest
from unmurk.images.arrays import Pixels, as_rgb, split_alpha, to_array, to_tensor
from unmurk.images.kinds import check_image, in_kind
from unmurk.inference import MODES
from unmurk.inference.apple import OnAppleGPU, apple_gpu
from unmurk.inference.memory import memory_budget
from unmurk.inference.reduced import BAND_PIXELS, follow_small_copy, restore_small_copy
from unmurk.inference.tiling import SMALLEST_TILE, restore_in_tiles, sees_far
from unmurk.ops.backends import choose, survive_forks
from unmurk.ops.curves import curves_on_bytes
from unmurk.pooling import local_statistics
from unmurk.support.devices import is_out_of_memory, usable_device
from unmurk.weights import find_weights, is_finite, load_weights

DEFAULT_CROP = 256
LARGEST_TILE = 1024
WINDOW_IN_CROPS = 1.5
COARSE_SIDE = 640
"""The mode `scales` makes a copy of this many pixels squared, if that at least halves the sides."""

LUMA = (0.299, 0.587, 0.114)
NO_TONES = "This model has no tones, as `lowlight` and `dehaze` have"
NOT_FINITE = "The net's output holds NaN or infinity, so there is no picture. Its weights may be at fault"


class _OutOfMemory(UnmurkError):
    pass


def load(
    name_or_file: str | Path,
    *,
    device: str | torch.device | None = None,
    mode: str = "auto",
    tile: int | None = None,
    ensemble: bool = False,
    strength: float = 1.0,
    tones_only: bool = False,
) -> "Restorer":
    """A shipped net or a weights file. With `tones_only`, an UnmurkNet goes without its detail net."""
    weights = load_weights(find_weights(name_or_file))
    net: Any = weights.build()
    if tones_only:
        if not traits_of(net).frame_side:
            raise UnmurkError(NO_TONES)
        net.drop_detail()
    return Restorer(net, weights.details, device=device, mode=mode, tile=tile, ensemble=ensemble, strength=strength)


class Restorer:
    """Call it on an image, and get the restored image in the same shape and dtype.

    device    by default the GPU if there is one
    mode      "whole", "local" (whole, with statistics from crop-sized windows), "tiled", "patches" (crop-sized tiles,
              each by itself), "reduced" (a crop-sized copy, whose change the image gets), "toned" (whole, with that
              copy's tones) or "scales" (whole, and for a large image a smaller copy of the result once more). "auto"
              takes the weights' `inference` detail, or "whole", and turns to tiles for an image that does not fit
    tile      the largest side of a tile. Giving one asks for tiles
    ensemble  average over the eight flips and quarter turns, in eight times the time
    strength  how much of the change to make, from 0 (none) to 1

    For validation, `max_pixels` replaces the limit that memory sets, and `forward` the net's pass, in float32.
    """

    def __init__(
        self,
        net: nn.Module,
        details: Mapping[str, Any] | None = None,
        *,
        device: str | torch.device | None = None,
        mode: str = "auto",
        tile: int | None = None,
        ensemble: bool = False,
        strength: float = 1.0,
        max_pixels: int | None = None,
        forward: Callable[[Tensor], Tensor] | None = None,
    ) -> None:
        if not 0 <= strength <= 1:
            raise UnmurkError(f"The strength must lie between 0 and 1, not {strength}")
        if mode not in MODES:
            raise UnmurkError(f"Unknown mode '{mode}'. {suggest(mode, MODES)}")
        if tile is not None and tile < SMALLEST_TILE:
            raise UnmurkError(f"The tile size must be at least {SMALLEST_TILE}, not {tile}")
        if tile is not None and mode not in ("auto", "tiled"):
            raise UnmurkError(f"The mode '{mode}' takes no tile size. Only 'tiled' does")
        survive_forks()
        self.device = usable_device(device)
        self.net = net.to(self.device).eval()
        self.details = dict(details or {})
        self.mode, self.ensemble, self.strength = "tiled" if tile else mode, ensemble, strength
        self.piecewise = traits_of(net).piecewise
        multiple = self.details.get("size_multiple")
        multiple = multiple if isinstance(multiple, int) and 0 < multiple <= LARGEST_TILE else 1
        self._pass: Callable[[Tensor], Tensor] = partial(run_padded, forward or self.net, multiple=multiple)
        is_heavy = not self.piecewise and next(net.parameters(), None) is not None
        if device is None and is_heavy and not forward and (gpu := apple_gpu()):
            self._pass = OnAppleGPU(self.net, self._pass, multiple, gpu)
        self._may_halve = self.device.type == "cuda" and traits_of(net).half_precision and not forward
        # Read once, so that all frames of a video are treated alike.
        self.pixels_that_fit = max_pixels or memory_budget(self.device) // traits_of(net).bytes_per_pixel
        self.tile = tile or max(SMALLEST_TILE, min(LARGEST_TILE, math.isqrt(self.pixels_that_fit)))
        crop = self.details.get("crop_size")
        self.crop_size = crop if isinstance(crop, int) and crop > 0 else DEFAULT_CROP
        window = self.details.get("window")
        self.window = window if isinstance(window, int) and window > 0 else WINDOW_IN_CROPS * self.crop_size

    def mode_for(self, height: int, width: int) -> str:
        """How an image of this size is run: any mode but "auto"."""
        preferred = self.details.get("inference")
        mode = self.mode if self.mode != "auto" else preferred if preferred in MODES[1:] else "whole"
        if mode == "scales" and height * width < (2 * COARSE_SIDE) ** 2:
            mode = "whole"
        if self.piecewise and mode in ("whole", "local", "tiled", "scales"):  # it cuts the image up by itself
            return mode if mode == "scales" else "whole"
        if self.mode != "auto":
            return mode
        at_once = min(height * width, self.window**2) if mode in ("patches", "reduced", "toned") else height * width
        return mode if at_once <= self.pixels_that_fit else "tiled"

    def choose(self, image: Pixels) -> dict[str, "Restorer"]:
        """As `Auto.choose`, for a model that has no choice."""
        return {"": self}

    def describe(self, height: int, width: int) -> str:
        """The mode for this size and whatever else changes the picture, for the record beside a score."""
        extras = ["self-ensemble"] * self.ensemble + [f"strength {self.strength:g}"] * (self.strength < 1)
        return " with ".join([self.mode_for(height, width), *extras])

    @torch.no_grad()
    def unrounded(self, image: Tensor) -> Tensor:
        """For scoring: (C, H, W) integers or floats to the floats that a call would round, on the net's device."""
        return self._within_memory(partial(self._unrounded, image), *image.shape[1:])

    def _unrounded(self, image: Tensor, mode: str) -> Tensor:
        if mode in ("whole", "local"):
            return self._averaged(as_fractions(image.to(self.device))[None], mode == "local", self.ensemble)[0]
        return torch.cat([*self._restore(image.permute(1, 2, 0).contiguous().cpu().numpy(), mode)], 2)[0].to(
            self.device
        )

    @torch.no_grad()
    def tones(self, image: Pixels) -> Tensor:
        """What an UnmurkNet makes of this image's exposure and haze. Tones can be averaged, and given to any image."""
        check_image(image)
        tones = self.net.tones(self._as_input(image)) if self.piecewise else None  # type: ignore[operator]
        if tones is None:
            raise UnmurkError(NO_TONES)
        return tones

    def __call__[Picture](self, image: Picture, tones: Tensor | None = None) -> Picture:
        """Restore an array, a PIL image or a tensor: uint8, uint16, or floats in [0, 1]. Alpha is passed through."""
        return in_kind(partial(self._restore_array, tones=tones), image)

    @torch.no_grad()
    def _restore_array(self, image: Pixels, tones: Tensor | None) -> Pixels:
        colour, alpha = split_alpha(image)
        mode = self.mode_for(*colour.shape[:2])
        if self.piecewise and mode == "whole" and not self.ensemble:
            restored = self._in_pieces(colour, tones)
        elif tones is None:
            bands = self._within_memory(
                lambda mode: [_like(colour, band) for band in self._restore(colour, mode)], *colour.shape[:2]
            )
            restored = np.concatenate(bands, dtype=image.dtype)
        else:
            raise UnmurkError("Only an UnmurkNet takes tones, in the mode 'whole' and with no ensemble")
        if self.strength < 1:
            _weaken(restored, colour, self.strength)
        if alpha.size:
            scale = len(restored) // len(alpha)  # super-resolution nets enlarge
            restored = np.concatenate([restored, alpha.repeat(scale, 0).repeat(scale, 1)], 2, dtype=image.dtype)
        return restored[:, :, 0] if image.ndim == 2 else restored

    def _within_memory[Result](self, work: Callable[[str], Result], height: int, width: int) -> Result:
        """`work(mode)`. A net's need is only an estimate, so when memory runs out, the next try takes half as much."""
        while True:
            mode = self.mode_for(height, width)
            try:
                return work(mode)
            except _OutOfMemory:
                at_once = min(height * width, self.tile**2 if mode == "tiled" else self.pixels_that_fit)
                if self.mode not in ("auto", "tiled") or self.piecewise or at_once <= SMALLEST_TILE**2:
                    raise
                self.pixels_that_fit = at_once // 2
                self.tile = max(SMALLEST_TILE, min(self.tile, math.isqrt(self.pixels_that_fit)))

    def _as_input(self, image: Pixels) -> Tensor:
        """Bytes stay bytes, so that a large photo is never held in floats."""
        rgb = as_rgb(image)
        planes = (
            torch.from_numpy(np.require(rgb, requirements="W")).permute(2, 0, 1)
            if rgb.itemsize == 1
            else to_tensor(rgb)
        )
        return planes[None].to(self.device)

    def _in_pieces(self, colour: Pixels, tones: Tensor | None) -> Pixels:
        net: Any = self.net
        if tones is not None and not traits_of(net).frame_side:
            raise UnmurkError(NO_TONES)
        image, restored = self._as_input(colour), np.empty(colour.shape, colour.dtype)
        # The frames of a video have a kernel of their own.
        are_rgb_bytes = colour.dtype == np.uint8 and colour.shape[2] == 3
        if (
            tones is not None
            and net.detail is None
            and are_rgb_bytes
            and choose(image, ("numba", "reference")) == "numba"
        ):
            if not is_finite(tones):
                raise UnmurkError(NOT_FINITE)
            return curves_on_bytes(image[0].permute(1, 2, 0), tones).numpy()
        for rows, columns, piece in net.pieces(image, net.tones(image) if tones is None else tones.to(self.device)):
            if not is_finite(piece):
                raise UnmurkError(NOT_FINITE)
            restored[rows, columns] = _like(colour, piece)
        return restored

    def _restore(self, colour: Pixels, mode: str) -> Iterable[Tensor]:
        forward = partial(self._forward, local=mode == "local", ensemble=self.ensemble)
        height, width = colour.shape[:2]
        if mode == "tiled" and max(height, width) > self.tile:
            return restore_in_tiles(forward, colour, self.tile, self.tile if self._sees_far else None)
        if mode == "patches":
            return restore_in_tiles(forward, colour, max(SMALLEST_TILE, round(self.window)), guide_side=None)
        if mode == "scales":  # fine things go first: in the copy they would be a faint texture, and be taken for one
            if self.piecewise and not self.ensemble:
                colour = self._in_pieces(colour, None)
            else:
                colour = np.concatenate([_like(colour, band) for band in self._restore(colour, "whole")])
            return follow_small_copy(colour, restore_small_copy(forward, colour, COARSE_SIDE), COARSE_SIDE)
        if mode in ("reduced", "toned") and height * width > self.window**2:
            tones = restore_small_copy(forward, colour, round(self.window))
            if mode == "toned":
                bands = self._restore(colour, "whole" if height * width <= self.pixels_that_fit else "tiled")
                colour = np.concatenate([to_array(band[0], colour.dtype) for band in bands])
            return follow_small_copy(colour, tones, round(self.window))
        return [forward(to_tensor(as_rgb(colour))[None])]

    @cached_property
    def _sees_far(self) -> bool:
        return sees_far(self._forward)

    def _forward(self, image: Tensor, local: bool = False, ensemble: bool = False) -> Tensor:
        return self._averaged(image.to(self.device), local, ensemble).cpu()

    def _averaged(self, image: Tensor, local: bool, ensemble: bool) -> Tensor:
        if not ensemble:
            return self._run_net(image, local)
        total = torch.zeros((), device=self.device)
        for turns in range(4):
            for flip in ([], [3]):
                restored = self._run_net(image.rot90(turns, (2, 3)).flip(flip).contiguous(), local)
                total = total + restored.flip(flip).rot90(-turns, (2, 3))
        return total / 8

    def _run_net(self, image: Tensor, local: bool) -> Tensor:
        height, width = image.shape[2:]
        for half in (True, False) if self._may_halve else (False,):  # float32 takes over where float16 overflows
            statistics = local_statistics(self.window / height, self.window / width) if local else nullcontext()
            try:
                with statistics, torch.autocast("cuda", torch.float16) if half else nullcontext():
                    restored = self._pass(image).float()
            except (RuntimeError, MemoryError) as error:
                if not is_out_of_memory(error):
                    raise
                raise _OutOfMemory(f"{width}×{height} pixels at once exceed the memory. Use smaller tiles") from error
            if is_finite(restored):
                return restored
        raise UnmurkError(NOT_FINITE)


def _like(colour: Pixels, restored: Tensor) -> Pixels:
    """(1, 3, H, W) as pixels with the type and the channels of `colour`."""
    if colour.shape[2] == 1:
        restored = (restored.clamp(0, 1) * restored.new_tensor(LUMA)[:, None, None]).sum(1, keepdim=True)
    return to_array(restored[0], colour.dtype)


def _weaken(restored: Pixels, original: Pixels, strength: float) -> None:
    """Move `restored` back toward `original`, in place."""
    if restored.shape != original.shape:
        raise UnmurkError("A net that enlarges runs only at a strength of 1")
    step = max(1, BAND_PIXELS // original.shape[1])
    for rows in (slice(top, top + step) for top in range(0, len(original), step)):
        restored[rows] = to_array(to_tensor(original[rows]).lerp_(to_tensor(restored[rows]), strength), restored.dtype)
