"""What replaces the unsafe parts of BasicSR's `BaseModel`, under our model and under the library's own."""

import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cached_property
from typing import Any

import torch
from basicsr.models.base_model import BaseModel
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel
from torch.optim import Optimizer

from unmurk.architecture import run_padded, traits_of
from unmurk.config.types import Train
from unmurk.errors import UnmurkError
from unmurk.optimization.optimizers import build_optimizer, load_moments
from unmurk.support.devices import cuda_works, true_float32
from unmurk.training import distributed
from unmurk.training.ema import Buffers, MovingAverage
from unmurk.training.guard import StepGuard
from unmurk.training.logs import logger
from unmurk.training.parameters import learnt_by
from unmurk.training.pretrained import load_pretrained
from unmurk.training.schedule import Schedule


class Safeguards(BaseModel):
    """List it after a BasicSR model among the bases, and it takes `BaseModel`'s place below that model."""

    def __init__(self, opt: dict[str, Any]) -> None:
        super().__init__(opt)
        self.device = torch.device("cuda" if opt["num_gpu"] != 0 and cuda_works() else "cpu")
        self.settings = Train.model_validate(opt.get("train") or {})
        self.guard = StepGuard(self.device, self.settings.grad_clip)
        self._logged: dict[str, Tensor] = {}

    @property
    def networks(self) -> dict[str, nn.Module]:
        """`net_g`, and such as `net_g_ema` and `net_d`, without DDP's wrapper."""
        named = {name: net for name, net in vars(self).items() if name.startswith("net_")}
        return {name: self.get_bare_model(net) for name, net in named.items() if isinstance(net, nn.Module)}

    @property
    def scored_net(self) -> nn.Module:
        """The net that is validated and saved as weights: the moving average if there is one."""
        return self.networks["net_g_ema" if "net_g_ema" in self.networks else "net_g"]

    @contextmanager
    def evaluating(self) -> Iterator[None]:
        """Put `scored_net` in evaluation mode. Images vary in size, so it runs neither compiled nor autotuned."""
        net, was_training, autotuned = self.scored_net, self.scored_net.training, torch.backends.cudnn.benchmark
        net.eval()
        torch.backends.cudnn.benchmark = False
        try:
            eager = torch.compiler.set_stance("force_eager") if self.settings.compile else nullcontext()
            with torch.no_grad(), true_float32(), eager:
                yield
        finally:
            net.train(was_training)
            torch.backends.cudnn.benchmark = autotuned

    def restore(self, degraded: Tensor) -> Tensor:
        return run_padded(self.scored_net, degraded)

    def model_to_device(self, net: Any) -> nn.Module:
        net = net.to(self.device)
        if self.is_train and self.settings.activation_checkpointing:
            if not hasattr(net, "checkpointing"):
                raise UnmurkError(f"train.activation_checkpointing: {type(net).__name__} has no `checkpointing` switch")
            net.checkpointing = True
        if not (self.is_train and self.opt["dist"]):
            return net
        # With channels_last, a 1×1 kernel's gradient differs from it only in the strides of axes of length 1.
        warnings.filterwarnings("ignore", "Grad strides do not match bucket view strides")
        wrapper = DistributedDataParallel(
            net,
            device_ids=[torch.cuda.current_device()] if self.device.type == "cuda" else None,
            find_unused_parameters=self.opt.get("find_unused_parameters", False),
        )
        vars(wrapper)["traits"] = traits_of(net)
        return wrapper

    def print_network(self, net: nn.Module) -> None:
        size = sum(parameter.numel() for parameter in net.parameters())
        logger.info(f"{type(self.get_bare_model(net)).__name__} has {size:,} parameters, and runs on {self.device}")

    def load_network(self, net: nn.Module, load_path: str, strict: bool = True, param_key: str | None = None) -> None:
        load_pretrained(self.get_bare_model(net), load_path, strict, param_key)

    def get_optimizer(self, optim_type: str, params: Iterable[Any], lr: float, **arguments: Any) -> Optimizer:
        return build_optimizer(optim_type, params, lr=lr, **arguments)

    def setup_schedulers(self) -> None:
        if self.loss_parameters:
            self.optimizers[0].add_param_group({"params": list(self.loss_parameters.values()), "weight_decay": 0.0})
        self.schedules = [Schedule(self.settings, optimizer) for optimizer in self.optimizers]
        for optimizer in self.optimizers:
            self.guard.take_over(optimizer)

    def update_learning_rate(self, current_iter: int, warmup_iter: int = -1) -> None:
        for schedule in self.schedules:
            schedule.apply(current_iter)

    @cached_property
    def loss_parameters(self) -> dict[str, nn.Parameter]:
        named = vars(self).get("losses", {}) | vars(self).get("frame_losses", {})
        return learnt_by(named | {name: loss for name, loss in vars(self).items() if name.startswith("cri_")})

    def guarded_step(self, iteration: int) -> AbstractContextManager[None]:
        images = [vars(self)[side] for side in ("lq", "gt") if side in vars(self)]
        return self.guard.protecting(iteration, images, list(self._buffers))

    @cached_property
    def _buffers(self) -> Buffers:
        return Buffers(*self.networks.values())

    @cached_property
    def _average(self) -> MovingAverage:
        return MovingAverage(self.net_g_ema, self.get_bare_model(self.net_g))

    def model_ema(self, decay: float = 0.999) -> None:
        self._average.update(decay)

    def reduce_loss_dict(self, loss_dict: Mapping[str, Tensor]) -> dict[str, Tensor]:
        """Keep a sum and a count of each finite loss on the device, until a log line asks."""
        for name, value in {**loss_dict, "grad_norm": self.guard.gradient_norm}.items():
            mean = value.detach().float().mean()
            entry = torch.stack([mean.nan_to_num(0, 0, 0), mean.isfinite()])
            self._logged[name] = entry + self._logged.get(name, 0)
        return {}

    def get_current_log(self) -> dict[str, float]:
        """Each loss's mean since the last call, over all ranks."""
        logged, self._logged = self._logged, {}
        if not logged:
            return {}
        sums, counts = distributed.sum_over_ranks(torch.stack(list(logged.values()))).unbind(1)
        return dict(zip(logged, (sums / counts).tolist(), strict=True))

    def state_dict(self) -> dict[str, Any]:
        return {
            "networks": {name: net.state_dict() for name, net in self.networks.items()},
            "optimizers": [optimizer.state_dict() for optimizer in self.optimizers],
            "losses": {name: parameter.detach() for name, parameter in self.loss_parameters.items()},
            "guard": self.guard.state_dict(),
        }

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        saved = state["networks"]
        for name, net in self.networks.items():
            net.load_state_dict(saved.get(name) or saved[name.removesuffix("_ema")])
        for optimizer, moments in zip(self.optimizers, state["optimizers"], strict=True):
            load_moments(optimizer, moments)
        for name, values in state.get("losses", {}).items():
            self.loss_parameters[name].data.copy_(values)
        if "guard" in state:
            self.guard.load_state_dict(state["guard"])
