"""FreANet's modules with their per-pixel layers fused, and with few tensors at full size."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from unmurk.architecture import pad_to_multiple
from unmurk.architecture.acceleration import Fast, fast_form, is_untouched
from unmurk.archs.freanet import FreANet, FreANetS, mdfe, mpa
from unmurk.archs.freanet.block import FreABlock
from unmurk.archs.freanet.dcn import DCNv3
from unmurk.archs.freanet.feed_forward import FeedForward
from unmurk.archs.freanet.illumination import LightMap
from unmurk.archs.freanet.rdb import PLAIN_SCALE, DeformableUnit, PlainUnit
from unmurk.layers import ChannelNorm
from unmurk.ops.allocator import pooled_outputs
from unmurk.ops.deform import deform_sample
from unmurk.ops.depthwise import depthwise
from unmurk.ops.gate import tanh_gate
from unmurk.ops.pixelwise import pixelwise
from unmurk.ops.recompute import feed_recomputed
from unmurk.ops.strips import strip_convolutions
from unmurk.pooling import spatial_mean

from . import layers
from .bands import in_bands, is_cpu_inference
from .layers import pointwise


def _strips(sizes: Sequence[int]) -> dict[str, Callable[[Any], bool]]:
    def expect(shapes: list[tuple[int, int]]) -> Callable[[Any], bool]:
        tests = [partial(layers.depthwise, size=shape) for shape in shapes]
        return lambda strips: len(strips) == len(tests) and all(map(is_untouched, strips, tests))

    return {"across": expect([(1, size) for size in sizes]), "down": expect([(size, 1) for size in sizes])}


@fast_form
class FastFeedForward(Fast, FeedForward):
    bypasses = {"norm": ChannelNorm, "widen": pointwise, "narrow": pointwise}

    def fast(self, x: Tensor) -> Tensor:
        return pixelwise(x, norm=self.norm, before=self.widen, gelu=True, after=self.narrow, residual=x)


@fast_form
class FastPlainUnit(Fast, PlainUnit):
    def fast(self, x: Tensor) -> Tensor:
        return pixelwise(self.conv(x), gelu=True, residual=x, scale=PLAIN_SCALE)


@fast_form
class FastDCNv3(Fast, DCNv3):
    bypasses = {"context": layers.depthwise, "norm": ChannelNorm}
    bypasses |= dict.fromkeys(("project_in", "fields", "project_out"), pointwise)

    def fast(self, x: Tensor, residual: Tensor | None = None) -> Tensor:
        return pixelwise(self._sample(x), after=self.project_out, residual=residual)

    def _sample(self, x: Tensor) -> Tensor:
        values, context = pixelwise(x, after=self.project_in), depthwise(x, self.context)

        def band(rows: slice) -> Tensor:
            fields = pixelwise(context[:, :, rows], norm=self.norm, gelu=True, after=self.fields)
            return deform_sample(values, fields, rows.start)

        return in_bands(band, context, overwrite=True)


@fast_form
class FastDeformableUnit(Fast, DeformableUnit):
    bypasses = {"dcn": FastDCNv3}

    def fast(self, x: Tensor) -> Tensor:
        return self.feed_forward(self.dcn(self.norm(x), residual=x))


@fast_form
class FastSpatialBranch(Fast, mdfe.SpatialBranch):
    bypasses = _strips(mdfe.STRIP_SIZES)

    def fast(self, x: Tensor) -> Tensor:
        return strip_convolutions(x, list(self.across), list(self.down))


@fast_form
class FastMDFE(Fast, mdfe.MDFE):
    bypasses = {"spatial": mdfe.SpatialBranch, "frequency": mdfe.FrequencyBranch, "fusion": mdfe.SelectiveFusion}

    def fast(self, x: Tensor) -> Tensor:
        if torch.is_grad_enabled() or not (self.spatial and self.frequency and self.fusion):
            return mdfe.MDFE.forward(self, x)
        spatial, frequency = self.spatial(x), self.frequency(x)
        return frequency.lerp_(spatial.to(frequency.dtype), self.fusion.alpha(spatial, frequency))


@fast_form
class FastMPA(Fast, mpa.MPA):
    bypasses = {"pointwise": pointwise, **_strips(mpa.STRIP_SIZES)}

    def fast(self, x: Tensor) -> Tensor:
        a_h = _summed_taps(spatial_mean(x, (2,)), self.across).expand_as(x)
        a_w = _summed_taps(spatial_mean(x, (3,)), self.down).expand_as(x)

        def band(rows: slice) -> Tensor:
            logits = feed_recomputed(self.pointwise, torch.mul, a_h[:, :, rows], a_w[:, :, rows])
            return tanh_gate(x[:, :, rows], logits)

        return in_bands(band, x)


def _summed_taps(x: Tensor, strips: Any) -> Tensor:
    """Σₖ stripₖ(x) as one convolution. The longest strip is the last."""
    rows, columns = strips[-1].padding
    taps = [F.pad(strip.weight, [columns - strip.padding[1]] * 2 + [rows - strip.padding[0]] * 2) for strip in strips]
    bias = torch.stack([strip.bias for strip in strips]).sum(0)
    return F.conv2d(x, torch.stack(taps).sum(0), bias, padding=(rows, columns), groups=len(bias))


@fast_form
class FastFreABlock(Fast, FreABlock):
    bypasses = {"mdfe": FastMDFE, "mpa_norm": ChannelNorm, "mpa_in": pointwise, "mpa_out": pointwise}

    def fast(self, x: Tensor) -> Tensor:
        if self.rdb is not None:
            x = self.rdb(x)
        if self.mdfe is not None:
            x = self.mdfe(self.mdfe_norm(x)).add_(x)
        if self.mpa is not None:
            attended = self.mpa(pixelwise(x, norm=self.mpa_norm, before=self.mpa_in, gelu=True))
            x = pixelwise(attended, after=self.mpa_out, residual=x)
        return self.feed_forward(x)


@fast_form
class FastLightMap(Fast, LightMap):
    def fast(self, x: Tensor) -> Tensor:
        return LightMap.forward(self, x.contiguous(memory_format=torch.channels_last))


@fast_form
class FastFreANet(Fast, FreANet):
    def fast(self, image: Tensor) -> Tensor:
        # Every layer keeps the memory layout of its input, and the kernels want channels last.
        padded = pad_to_multiple(image, 2 ** len(self.down)).contiguous(memory_format=torch.channels_last)
        with pooled_outputs() if is_cpu_inference(image) else nullcontext():
            return FreANet.forward(self, padded)[:, :, : image.shape[2], : image.shape[3]].contiguous()

    def merge(self, level: int, x: Tensor, skip: Tensor) -> Tensor:
        merge = partial(super().merge, level)
        if (
            self.applies()
            and is_untouched(self.up[level], nn.ConvTranspose2d)
            and is_untouched(self.join[level], pointwise)
        ):
            return in_bands(lambda rows: merge(x[:, :, rows], skip[:, :, rows]), x, overwrite=True)
        return merge(x, skip)


@fast_form
class FastFreANetS(FastFreANet, FreANetS):
    pass
