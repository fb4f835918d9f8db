"""Muon (Jordan et al., 2024), with each update scaled to the size of Adam's (Liu et al., 2025).

torch's own takes only matrices, so no convolution. timm's always orthogonalises in bfloat16, which many CPUs emulate.
"""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor
from torch.optim import Optimizer
from torch.optim.adamw import adamw

from unmurk.discovery.registry import OPTIMIZERS

SMALLEST_SIDE = 8
QUINTIC = 3.4445, -4.7750, 2.0315
ROUNDS = 5


@OPTIMIZERS.register(gives_way=True)
class Muon(Optimizer):
    """Steps each weight matrix along its orthogonalised momentum. A convolution counts as (outputs, everything else).

    Vectors, depthwise kernels and matrices with a side under 8 take AdamW's step, at the same rate, with `betas` and
    `eps`. Rates near 3e-3 suit most nets.
    """

    def __init__(
        self,
        params: Iterable[Any],
        lr: float = 3e-3,
        momentum: float = 0.95,
        weight_decay: float = 0.0,
        betas: tuple[float, float] = (0.9, 0.99),
        eps: float = 1e-8,
    ) -> None:
        if not 0 <= momentum < 1 or min(lr, weight_decay, eps) < 0:
            raise ValueError("Muon needs a momentum from 0 to below 1, and no negative lr, weight_decay or eps")
        defaults = {"lr": lr, "momentum": momentum, "weight_decay": weight_decay, "betas": betas, "eps": eps}
        super().__init__(params, defaults)

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        for group in self.param_groups:
            by_shape: dict[torch.Size, list[Tensor]] = defaultdict(list)
            others: list[Tensor] = []
            for parameter in group["params"]:
                if parameter.grad is not None:
                    (by_shape[parameter.shape] if _is_matrix(parameter) else others).append(parameter)
            for alike in by_shape.values():
                self._step_matrices(alike, group)
            self._step_others(others, group)

    def _step_matrices(self, parameters: list[Tensor], group: dict[str, Any]) -> None:
        """Parameters of one shape share their matrix products."""
        gradients = _gradients(parameters)
        momenta = self._moments(parameters, "momentum_buffer")
        torch._foreach_lerp_(momenta, gradients, 1 - group["momentum"])
        ahead = torch.stack(torch._foreach_lerp(gradients, momenta, group["momentum"]))  # Nesterov's
        updates = orthogonalised(ahead.flatten(2))
        if group["weight_decay"]:
            torch._foreach_mul_(parameters, 1 - group["lr"] * group["weight_decay"])
        rate = group["lr"] * 0.2 * max(updates.shape[1:]) ** 0.5
        torch._foreach_add_(parameters, updates.reshape(ahead.shape).unbind(), alpha=-rate)

    def _step_others(self, parameters: list[Tensor], group: dict[str, Any]) -> None:
        adamw(
            parameters,
            _gradients(parameters),
            self._moments(parameters, "exp_avg"),
            self._moments(parameters, "exp_avg_sq"),
            [],
            [self.state[parameter].setdefault("step", torch.zeros(())) for parameter in parameters],
            foreach=True,
            amsgrad=False,
            maximize=False,
            beta1=group["betas"][0],
            beta2=group["betas"][1],
            **{key: group[key] for key in ("lr", "weight_decay", "eps")},
        )

    def _moments(self, parameters: list[Tensor], name: str) -> list[Tensor]:
        for parameter in parameters:
            if name not in self.state[parameter]:
                self.state[parameter][name] = torch.zeros_like(parameter)
        return [self.state[parameter][name] for parameter in parameters]


def orthogonalised(matrices: Tensor) -> Tensor:
    """(N, rows, columns) with every singular value brought near 1, by the Newton-Schulz iteration."""
    if matrices.shape[1] > matrices.shape[2]:
        return orthogonalised(matrices.mT).mT
    x = matrices / matrices.norm(dim=(1, 2), keepdim=True).clamp(min=1e-12)
    a, b, c = QUINTIC
    for _ in range(ROUNDS):
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return x


def _is_matrix(parameter: Tensor) -> bool:
    return parameter.ndim > 1 and parameter.shape[1] > 1 and min(parameter.flatten(1).shape) >= SMALLEST_SIDE


def _gradients(parameters: list[Tensor]) -> list[Tensor]:
    return [parameter.grad for parameter in parameters if parameter.grad is not None]
