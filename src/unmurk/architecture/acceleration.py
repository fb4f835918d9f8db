"""Speeding a net up from outside, by giving its modules subclasses that compute the same with fewer passes."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, ClassVar

import torch
from torch import nn
from torch.nn.modules.module import _has_any_global_hook

from unmurk.discovery import load_built_in
from unmurk.ops.backends import is_plain

Expectation = type[nn.Module] | Callable[[Any], bool]
"""A module's exact class, or a test of it."""

_FAST_FORMS: dict[type, type["Fast"]] = {}


class Fast(nn.Module):
    """A fast form derives from this and then from the plain class, whose parameters it keeps."""

    bypasses: ClassVar[Mapping[str, Expectation]] = {}
    """The children that `fast` does not simply call, or whose outputs it overwrites."""

    if TYPE_CHECKING:  # for `fast`, and for the plain class's children

        def __getattr__(self, name: str) -> Any: ...

    def forward(self, *arguments: Any, **keywords: Any) -> Any:
        return (self.fast if self.applies() else super().forward)(*arguments, **keywords)

    def applies(self) -> bool:
        if is_plain() or torch.compiler.is_exporting() or _has_any_global_hook():
            return False
        return all(is_untouched(self._modules.get(name), expected) for name, expected in self.bypasses.items())


def fast_form[Form: type["Fast"]](form: Form) -> Form:
    """Decorator by which `accelerate` gives `form` to modules of exactly its last base class."""
    plain = form.__bases__[-1]
    form.__name__, _FAST_FORMS[plain] = plain.__name__, form
    return form


def is_untouched(module: nn.Module | None, expected: Expectation) -> bool:
    """Whether nobody would notice if `module` were bypassed. Pruning adds a hook, and parametrising a subclass."""
    if module is None:
        return True
    hooked = module._forward_hooks or module._forward_pre_hooks or module._backward_hooks or module._backward_pre_hooks
    if hooked or "forward" in module.__dict__:
        return False
    if not isinstance(expected, type):
        return expected(module)
    return type(module) in (expected, _FAST_FORMS.get(expected)) and (not isinstance(module, Fast) or module.applies())


def accelerate(net: nn.Module) -> nn.Module:
    """Give every module of `net` its fast form, if it has one. This changes `net`, and returns it."""
    load_built_in(["unmurk.speedups.*"])
    for module in net.modules() if isinstance(net, nn.Module) else ():
        if type(module) in _FAST_FORMS:
            module.__class__ = _FAST_FORMS[type(module)]
    return net
