"""Weights in other programs' formats: ONNX, and the .pth that BasicSR loads."""

import io
import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from unmurk.architecture import run_padded
from unmurk.discovery import describe
from unmurk.errors import UnmurkError, import_extra
from unmurk.support.files import atomic_path, write_atomically
from unmurk.weights import METADATA_KEY, Weights

OPSET = 20
TRACED_SHAPE = (2, 3, 91, 117)
# A net may branch on its size while tracing records one branch, so these are small, odd and round.
CHECKED_SHAPES = ((3, 3, 19, 37), (1, 3, 101, 87), (1, 3, 64, 128))
TOLERANCE = 2e-4
"""The largest difference from PyTorch, relative to the output's range: a twentieth of an 8-bit level."""


def export_pth(weights: Weights, path: Path) -> None:
    """Write a file that BasicSR loads under either `param_key`, and that unmurk still reads by itself."""
    tensors = dict(weights.tensors)
    content = io.BytesIO()
    torch.save({"params": tensors, "params_ema": tensors, METADATA_KEY: weights.header()}, content)
    write_atomically(path, content.getvalue())


def export_onnx(net: nn.Module, path: Path, header: str = "") -> float:
    """Write a CPU net as ONNX for any batch and image size. Returns the largest difference found by `check_onnx`."""
    with atomic_path(path) as partial:
        partial.touch()  # learn of a folder that cannot be written before the slow part
        model = to_onnx(net, header)
        difference = check_onnx(model, net)
        partial.write_bytes(model)
    return difference


class _Padded(nn.Module):
    def __init__(self, net: nn.Module) -> None:
        super().__init__()
        self.net = net

    def forward(self, image: Tensor) -> Tensor:
        return run_padded(self.net, image)


def to_onnx(net: nn.Module, header: str = "") -> bytes:
    """The serialised graph from `image` to `restored`, both (batch, 3, height, width), with the padding inside."""
    import_extra("onnxruntime", "onnx")  # now, rather than after the slow part
    import_extra("onnxscript", "onnx")
    free = torch.export.Dim.DYNAMIC
    try:
        with torch.no_grad(), _quiet_exporter():
            program = torch.export.export(
                _Padded(net).eval(), (_noise(TRACED_SHAPE),), dynamic_shapes=({0: free, 2: free, 3: free},)
            )
            graph: Any = torch.onnx.export(
                program,
                input_names=["image"],
                output_names=["restored"],
                dynamic_shapes=({0: "batch", 2: "height", 3: "width"},),
                opset_version=OPSET,
                optimize=False,
                verbose=False,
            )
            _tidy(graph.model)
    except Exception as error:
        raise UnmurkError(f"{type(net).__name__} does not export to ONNX. {_root_cause(error)}") from error
    if header:
        graph.model.metadata_props[METADATA_KEY] = header
    return graph.model_proto.SerializeToString()


def _tidy(model: Any) -> None:
    """The exporter's optimiser, less its pattern rewriting, whose time grows with the square of the net's depth."""
    from onnx_ir.passes import Sequential, common
    from onnxscript.optimizer import fold_constants

    common.InlinePass()(model)
    fold_constants(model, onnx_shape_inference=True)
    Sequential(
        common.RemoveUnusedNodesPass(),
        common.RemoveUnusedOpsetsPass(),
        common.LiftConstantsToInitializersPass(lift_all_constants=True, size_limit=0),
        common.LiftSubgraphInitializersToMainGraphPass(),
        common.DeduplicateInitializersPass(),
        common.CommonSubexpressionEliminationPass(),
        common.OutputFixPass(),
        common.NameFixPass(),
        common.ClearMetadataAndDocStringPass(),  # stack traces, which hold this machine's paths
    )(model)


def check_onnx(model: bytes, net: nn.Module) -> float:
    """The largest difference between ONNX Runtime and PyTorch at sizes other than the traced one, if it is small."""
    runtime = import_extra("onnxruntime", "onnx")
    options = runtime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    options.log_severity_level = 4  # failures arrive as exceptions
    refusal = f"The ONNX form of {type(net).__name__} was not kept"
    try:
        session = runtime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    except Exception as error:  # ONNX Runtime's errors share no base class
        raise UnmurkError(f"{refusal}: ONNX Runtime does not load it. {_root_cause(error)}") from error
    differences = []
    for shape in CHECKED_SHAPES:
        image = _noise(shape)
        try:
            actual = torch.from_numpy(session.run(None, {"image": image.numpy()})[0])
            with torch.no_grad():
                expected = run_padded(net.eval(), image)
        except Exception as error:
            raise UnmurkError(f"{refusal}: the check fails on an input of {shape}. {_root_cause(error)}") from error
        if actual.shape != expected.shape:
            raise UnmurkError(f"{refusal}: it returns {tuple(actual.shape)} in place of {tuple(expected.shape)}")
        difference = float((actual - expected).abs().max() / expected.abs().max().clamp(min=1))
        if not difference <= TOLERANCE:  # NaN fails too
            raise UnmurkError(f"{refusal}: on an input of {shape} it differs from PyTorch by {difference:.1e}")
        differences.append(difference)
    return max(differences)


def _noise(shape: tuple[int, ...]) -> Tensor:
    return torch.rand(shape, generator=torch.Generator().manual_seed(0))


@contextmanager
def _quiet_exporter() -> Iterator[None]:
    """The exporter warns of its own deprecations, and prints the whole graph when it fails."""
    before = logging.root.manager.disable
    logging.disable(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"), redirect_stderr(io.StringIO()):
            yield
    finally:
        logging.disable(before)


def _root_cause(error: BaseException) -> str:
    while error.__cause__:
        error = error.__cause__
    return describe(error)
