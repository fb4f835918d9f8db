"""BasicSR's own models, and plugins derived from them, with the safeguards slid underneath."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from basicsr.models.base_model import BaseModel
from basicsr.models.sr_model import SRModel
from torch import Tensor, nn

from unmurk.architecture import full_size, run_scales, traits_of
from unmurk.discovery.registry import MODELS
from unmurk.errors import UnmurkError
from unmurk.training.safeguards import Safeguards
from unmurk.training.states import save_tensors


def safeguarded(model_type: str) -> type[Safeguards]:
    """The registered model. Its own training step runs as written."""
    model = MODELS.find(model_type)
    if issubclass(model, Safeguards):
        return model
    if not issubclass(model, BaseModel):
        raise UnmurkError(f"The model {model_type} must derive from RestorationModel or from BasicSR's BaseModel")
    return type(model.__name__, (StockModel, model, Safeguards), {})


def _pad_inputs_of(net: Any) -> None:
    """Stock models call their nets directly, with no regard to the size multiple that a net declares."""
    if traits_of(net).size_multiple > 1:
        unpadded: Any = partial(net.forward)
        unpadded.traits = net.traits
        net.forward = partial(run_scales, unpadded)


class StockModel:
    """The few methods that must run before the stock model's."""

    def __init__(self: Any, opt: dict[str, Any]) -> None:
        super().__init__(opt)  # type: ignore[call-arg]
        for net in self.networks.values():
            _pad_inputs_of(net)
        for name, loss in vars(self).items():
            if name.startswith("cri_") and isinstance(loss, nn.Module):
                if getattr(loss, "needs_degraded", False):
                    loss.register_forward_pre_hook(lambda _, images: (*images, self.lq))
                loss.register_forward_hook(partial(self._after_loss, name))

    def _after_loss(self: Any, name: str, loss: nn.Module, images: tuple[Tensor, ...], value: Any) -> Any:
        self.guard.watch("the net's output", full_size(images[0]))
        for term in value if isinstance(value, tuple) else [value]:
            if term is not None:
                self.guard.watch(f"the loss {type(loss).__name__}", term)
        # BasicSR unpacks a content and a style term from whatever is under `perceptual_opt`.
        return (value, None) if name == "cri_perceptual" and not isinstance(value, tuple) else value

    def optimize_parameters(self: Any, current_iter: int) -> None:
        with self.guarded_step(current_iter):
            super().optimize_parameters(current_iter)  # type: ignore[misc]

    def restore(self: Any, degraded: Tensor) -> Tensor:
        if type(self).test is SRModel.test:
            return Safeguards.restore(self, degraded)
        # Ranks validate different numbers of images, so DDP, which would wait for the others, stands aside.
        wrapped, self.net_g, self.lq = self.net_g, self.get_bare_model(self.net_g), degraded
        self.test()
        self.net_g = wrapped
        return full_size(self.output)

    def save_network(
        self: Any, net: Any, net_label: str, current_iter: int, param_key: str | Sequence[str] = "params"
    ) -> None:
        """BasicSR's .pth, written atomically. The library's writer ignores failures."""
        nets, keys = (net, param_key) if isinstance(net, list) else ([net], [param_key])
        content = {
            key: {name: tensor.cpu() for name, tensor in self.get_bare_model(each).state_dict().items()}
            for key, each in zip(keys, nets, strict=True)
        }
        label = "latest" if current_iter == -1 else current_iter
        save_tensors(content, Path(self.opt["path"]["models"], f"{net_label}_{label}.pth"))

    def save_training_state(self, epoch: int, current_iter: int) -> None:
        """Left to `Checkpoints`, whose state is complete."""
