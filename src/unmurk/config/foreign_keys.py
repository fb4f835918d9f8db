"""The keys that a model or dataset reads from its `opt`, for classes that declare none, as BasicSR's do not."""

import ast
import inspect
import sys
from contextlib import suppress

from unmurk.support.arguments import KeyPath

ANYWHERE = "*"

IGNORED: dict[str, list[KeyPath]] = {
    "RealESRGANDataset": [("gt_size",)],  # its model reads the one at the top level
    "Vimeo90KDataset": [("interval_list",)],
    "REDSRecurrentDataset": [("dataroot_flow",)],
    "StyleGAN2Model": [("train", "net_d_iters"), ("train", "net_d_init_iters")],
}
"""Keys that BasicSR's own files give these classes, to no effect."""


def keys_read_by(cls: type) -> set[KeyPath]:
    """Paths such as ("train", "net_d_iters"), from the source files of `cls` and its parents.

    A plugin may read keys in ways that cannot be followed, so its other quoted words count as (ANYWHERE, word).
    """
    paths = {path for parent in inspect.getmro(cls) for path in IGNORED.get(parent.__name__, ())}
    for module in {parent.__module__ for parent in inspect.getmro(cls)}:
        if module.partition(".")[0] not in ("builtins", "typing", "torch"):
            with suppress(OSError, TypeError):  # defined in a notebook
                nodes = list(ast.walk(ast.parse(inspect.getsource(sys.modules[module]))))
                read = _paths_in(nodes)
                words = {node.value for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str)}
                is_plugin = not module.startswith(("basicsr.", "unmurk.training."))
                paths |= read | {(ANYWHERE, word) for word in words - {path[-1] for path in read} if is_plugin}
    return paths


def _paths_in(nodes: list[ast.AST]) -> set[KeyPath]:
    variables: dict[str, KeyPath] = {}

    def path_of(node: ast.AST) -> KeyPath | None:
        match node:
            case ast.Name(id="opt") | ast.Attribute(attr="opt"):
                return ()
            case ast.Name(id=name):
                return variables.get(name)
            case (
                ast.Subscript(value=section, slice=ast.Constant(value=str(key)))
                | ast.Call(
                    func=ast.Attribute(value=section, attr="get" | "pop"), args=[ast.Constant(value=str(key)), *_]
                )
                | ast.Compare(left=ast.Constant(value=str(key)), ops=[ast.In() | ast.NotIn()], comparators=[section])
            ) if (parent := path_of(section)) is not None:
                return (*parent, key)
        return None

    for node in nodes:
        match node:
            case ast.Assign(targets=[ast.Name(id=name)], value=value) if path := path_of(value):
                variables[name] = path
    return {path for node in nodes if (path := path_of(node))}
