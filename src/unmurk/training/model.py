"""`RestorationModel`: one net, any named losses, mixed precision and gradient accumulation."""

from collections.abc import Mapping
from contextlib import nullcontext
from copy import deepcopy
from typing import Any

import torch
from basicsr.losses import build_loss
from basicsr.models.sr_model import SRModel
from torch import Tensor, nn
from torch.nn import functional as F

from unmurk.architecture import full_size, run_scales, traits_of
from unmurk.config.types import Part
from unmurk.discovery.registry import MODELS
from unmurk.errors import UnmurkError
from unmurk.ops.backends import try_all
from unmurk.optimization.optimizers import build_optimizer
from unmurk.support.devices import has_arithmetic_for
from unmurk.training.batches import to_device
from unmurk.training.ema import ramped
from unmurk.training.logs import logger
from unmurk.training.parameters import freeze, in_groups
from unmurk.training.safeguards import Safeguards

HALF_TYPES = {"bf16": torch.bfloat16, "fp16": torch.float16}


@MODELS.register()
class RestorationModel(SRModel, Safeguards):
    def model_to_device(self, net: Any) -> nn.Module:
        if self.is_train:
            freeze(net, self.settings.freeze)  # before DDP, which would wait for their gradients
        return super().model_to_device(net)

    def init_training_settings(self) -> None:
        settings, net = self.settings, self.get_bare_model(self.net_g).train()
        if not settings.all_losses:
            raise UnmurkError("train.losses is empty. Name at least one, as in `losses: {pixel: {type: L1Loss}}`")
        self.losses = {
            name: _build(f"train:losses:{name}" if name in settings.losses else f"train:{name}", loss).to(self.device)
            for name, loss in settings.all_losses.items()
        }
        self.frame_losses = {
            f"frame_{name}": _build(f"train:frame_losses:{name}", loss).to(self.device)
            for name, loss in settings.frame_losses.items()
            if loss
        }
        if (self.frame_losses or settings.match_exposure) and not traits_of(net).frame_side:
            raise UnmurkError("train.frame_losses and train.match_exposure need a net that sees the whole frame")
        if settings.match_exposure and not self.frame_losses:
            raise UnmurkError("With train.match_exposure, only train.frame_losses teach exposure. Name at least one")
        if settings.ema_decay:
            self.net_g_ema = deepcopy(net).eval().requires_grad_(False)
        if settings.compile:
            try_all(self.device)
            net.compile()
        self.half = HALF_TYPES.get(settings.precision)
        if self.half and not has_arithmetic_for(self.half, self.device):
            logger.info(f"This processor would only emulate {settings.precision}, so float32 is faster, and is used")
            self.half = None
        groups = in_groups(net, settings.param_groups)
        self.optimizer_g = build_optimizer(settings.optim_g.type, groups, **settings.optim_g.arguments)
        self.optimizers.append(self.optimizer_g)
        self.setup_schedulers()
        self.scaler = torch.amp.GradScaler(self.device.type, enabled=self.half == torch.float16)

    def feed_data(self, data: Mapping[str, Any]) -> None:
        self.lq = to_device(data["lq"], self.device)
        self.__dict__.pop("gt", None)
        if "gt" in data:
            self.gt = to_device(data["gt"], self.device)
        self.framing = [
            to_device(data[key], self.device) for key in ("lq_frame", "gt_frame", "place") if "place" in data
        ]

    def optimize_parameters(self, current_iter: int) -> None:
        if not hasattr(self, "gt"):
            raise UnmurkError("The training set has no clean images")
        batch = self.lq, self.gt, *self.framing
        parts = list(
            zip(
                *(tensor.chunk(self.opt.get("passes_a_step", self.settings.accumulate)) for tensor in batch),
                strict=True,
            )
        )
        losses: dict[str, Tensor] = {}
        with self.guarded_step(current_iter):
            for number, part in enumerate(parts, 1):
                # Gradients cross between ranks once a step.
                with self.net_g.no_sync() if self.opt["dist"] and number < len(parts) else nullcontext():
                    shares = {name: loss / len(parts) for name, loss in self.compute_losses(*part).items()}
                    for name, share in shares.items():
                        self.guard.watch(f"the loss '{name}'", share)
                    self.scaler.scale(torch.stack(list(shares.values())).sum()).backward()
                losses = {name: share.detach() + losses.get(name, 0) for name, share in shares.items()}
            if self.scaler.is_enabled():
                self.guard.overflow_expected = self.scaler.scale(torch.ones((), device=self.device)) > 1
            self.scaler.unscale_(self.optimizer_g)
            self.optimizer_g.step()
            self.scaler.update()
            self.optimizer_g.zero_grad()
        self.reduce_loss_dict({f"l_{name}": loss for name, loss in losses.items()})
        if self.settings.ema_decay:
            self.model_ema(ramped(self.settings.ema_decay, current_iter))

    def compute_losses(self, degraded: Tensor, clean: Tensor, *framing: Tensor) -> dict[str, Tensor]:
        """The terms to minimise for one batch, by name. Override this for a training step of your own."""
        with torch.autocast(self.device.type, self.half) if self.half else nullcontext():
            if framing:
                frame, clean_frame, place = framing
                output, restored_frame = self.net_g(degraded, frame, place)
            else:
                output = run_scales(self.net_g, degraded)
        scales = [output] if isinstance(output, Tensor) else output
        weights = self.settings.scale_weights or [1] * len(scales)
        if len(weights) != len(scales):
            raise UnmurkError(
                f"train.scale_weights has {len(weights)} entries, but the net returns {len(scales)} image(s)"
            )
        output = full_size(scales)
        if output.shape != clean.shape:
            raise UnmurkError(
                f"The net turns {tuple(degraded.shape[1:])} into {tuple(output.shape[1:])}, but the clean images are "
                f"{tuple(clean.shape[1:])}. Make `scale` and network_g agree"
            )
        losses: dict[str, Tensor] = {}
        for weight, scale in zip(weights, scales, strict=True):
            scale = scale.float()
            self.guard.watch("the net's output", scale)
            if self.settings.match_exposure:
                scale = scale * _brightness(clean_frame) / _brightness(restored_frame)
            pair = [clean, degraded]
            if scale.shape != clean.shape:  # as MIMO-UNet and its heirs shrink their targets
                pair = [F.interpolate(image, scale.shape[2:], mode="bilinear") for image in pair]
            for name, loss in self.losses.items():
                losses[name] = weight * _evaluate(loss, scale, *pair) + losses.get(name, 0)
        for name, loss in self.frame_losses.items():
            losses[name] = _evaluate(loss, restored_frame.float(), clean_frame, frame)
        return losses

    def test(self) -> None:
        with self.evaluating():
            self.output = self.restore(self.lq)

    def state_dict(self) -> dict[str, Any]:
        return super().state_dict() | {"scaler": self.scaler.state_dict()}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        super().load_state_dict(state)
        if state.get("scaler"):
            self.scaler.load_state_dict(state["scaler"])


def _build(key: str, loss: Part) -> nn.Module:
    try:
        return build_loss(loss.plain())
    except UnmurkError as error:
        lines = [f"{key}:{choice}" for choice in getattr(error, "choices", [])] + [f"{key}=null"]
        advice = "".join(f"\n  --force_yml {line}" for line in lines)
        raise UnmurkError(f"{error}\nAdd one of these, of which the last drops the loss:{advice}") from error


def _brightness(frames: Tensor) -> Tensor:
    return frames.float().mean((1, 2, 3), keepdim=True).clamp(min=0.01)


def _evaluate(loss: nn.Module, output: Tensor, clean: Tensor, degraded: Tensor) -> Tensor:
    if getattr(loss, "needs_degraded", False):
        value = loss(output, clean, degraded)
    elif type(loss).__name__ == "WeightedTVLoss":  # BasicSR's: it would take the clean image for its weights
        value = loss(output)
    else:
        value = loss(output, clean)
    if isinstance(value, tuple):  # BasicSR's perceptual loss gives a content and a style term, or None for either
        value = sum(term for term in value if term is not None)
    return value.mean()
