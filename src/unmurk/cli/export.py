"""`unmurk export`: weights as ONNX or as a BasicSR .pth."""

import argparse
import json
import math
from dataclasses import replace
from pathlib import Path

from unmurk.errors import UnmurkError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="NAME_OR_FILE", help="a weights file, or the name of shipped weights")
    parser.add_argument(
        "-o", "--output", type=Path, required=True, metavar="FILE", help="its suffix, .onnx or .pth, sets the format"
    )
    parser.add_argument(
        "--mode",
        choices=["auto", "whole"],
        default="auto",
        help="whole exports weights that prefer another mode as well",
    )


def run(arguments: argparse.Namespace) -> None:
    output = arguments.output
    if output.suffix.lower() not in (".onnx", ".pth") or output.is_dir():
        raise UnmurkError(f"The output {output} must be a file whose name ends in .onnx or .pth")

    from unmurk.architecture import traits_of
    from unmurk.export import CHECKED_SHAPES, export_onnx, export_pth
    from unmurk.inference.restorer import Restorer
    from unmurk.weights import find_weights, load_weights

    source = find_weights(arguments.model)
    if output.exists() and output.samefile(source):
        raise UnmurkError(f"The output {output} is the input. Choose another name.")
    weights = load_weights(source)
    net = weights.build()
    if arguments.mode == "whole":
        weights.details["inference"] = "whole"
    if output.suffix.lower() == ".pth":
        export_pth(weights, output)
        print(f"Wrote {output}. In a BasicSR option file, its net is\nnetwork_g: {json.dumps(weights.network)}")
        return
    if (mode := Restorer(net, weights.details, device="cpu", max_pixels=2048**2).mode_for(2048, 2048)) != "whole":
        raise UnmurkError(
            f"{arguments.model} runs in the mode '{mode}', which an ONNX graph cannot hold. For a graph that restores "
            "the whole image at once, and so gives another picture, add --mode whole"
        )
    if multiple := weights.details.get("size_multiple"):
        vars(net)["traits"] = replace(traits_of(net), size_multiple=math.lcm(multiple, traits_of(net).size_multiple))
    print(f"Tracing {weights.network['type']}, which takes minutes for a deep net", flush=True)
    difference = export_onnx(net, output, weights.header())
    sizes = ", ".join(f"{width}x{height}" for _, _, height, width in CHECKED_SHAPES)
    print(f"Wrote {output}. At {sizes}, ONNX Runtime is within {difference:.1e} of PyTorch.")
