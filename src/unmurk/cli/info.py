"""`unmurk info`: a net's size and cost, or what is registered; then the back ends and the environment."""

import argparse
import json
import re
from collections import defaultdict
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from unmurk import discovery
from unmurk.cli.settings import add_set_option, read_settings
from unmurk.discovery.registry import ARCHITECTURES, REGISTRIES
from unmurk.errors import UnmurkError

if TYPE_CHECKING:
    from torch import nn

MAX_SIDE = 32_768
Section = dict[str, Any]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "model", nargs="?", help="an architecture, weights or an option file; with none, list what is registered"
    )
    add_set_option(parser)
    parser.add_argument(
        "--size", type=_size, default=(256, 256), metavar="WxH", help="the image to count for (default: 256x256)"
    )


def run(arguments: argparse.Namespace) -> None:
    settings = read_settings(arguments)

    from unmurk.support.environment import describe_environment

    if arguments.model:
        net, facts = _build(arguments.model, settings)
        sections = _describe_net(net, facts, *arguments.size)
    elif settings:
        raise UnmurkError("--set needs an architecture or an option file")
    else:
        sections = _registered()
    sections |= {"Back ends": _backends(), "Environment": describe_environment()}
    print("\n\n".join(_formatted(title, section) for title, section in sections.items() if section))


def _size(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"(\d+)(?:[x×](\d+))?", text.lower())
    if not match or not all(0 < int(side) <= MAX_SIDE for side in match.groups(match[1])):
        raise argparse.ArgumentTypeError(f"write it as 1280x720, or 256 for a square, each side up to {MAX_SIDE}")
    return int(match[1]), int(match[2] or match[1])


def _build(model: str, settings: dict[str, Any]) -> tuple["nn.Module", Section]:
    from unmurk.architecture.building import create
    from unmurk.weights import find_weights, load_weights, shipped_names

    if Path(model).suffix.lower() in (".yml", ".yaml"):
        from unmurk.config.loading import load_options

        if not (part := load_options(model).network_g):
            raise UnmurkError(f"{model} has no network_g")
        network = part.model_dump() | settings
    elif model in ARCHITECTURES.sources() or not (
        Path(model).suffix or Path(model).is_file() or model in shipped_names()
    ):
        network = {"type": model, **settings}
    elif settings:
        raise UnmurkError(f"--set does not apply to {model}, whose weights fix the arguments")
    else:
        weights = load_weights(find_weights(model))
        return weights.build(), {**weights.network, **weights.details}
    return create(network["type"], **{key: value for key, value in network.items() if key != "type"}), network


def _describe_net(net: "nn.Module", facts: Section, width: int, height: int) -> dict[str, Section]:
    from unmurk.architecture import traits_of
    from unmurk.complexity import measure

    try:
        counts = measure(net, height, width)
    except Exception as error:
        raise UnmurkError(f"{facts['type']} fails on a {width}x{height} image: {discovery.describe(error)}") from error
    return {
        "Net": {**facts, **asdict(traits_of(net))},
        "Parameters": {
            "all": f"{counts.parameters / 1e6:9.3f} M  ({counts.parameters:,})",
            "as papers count": f"{counts.hook_parameters / 1e6:9.3f} M  (in convolution, linear and norm modules)",
        },
        f"Multiply-adds at {width}x{height}": {
            **{kind: f"{count / 1e9:9.3f} G" for kind, count in counts.multiply_adds.most_common()},
            "all": f"{counts.multiply_adds.total() / 1e9:9.3f} G",
            "as papers count": f"{counts.hook_multiply_adds / 1e9:9.3f} G  (in the same modules, by forward hooks)",
        },
    }


def _registered() -> dict[str, Section]:
    sections: dict[str, Section] = {}
    for registry in REGISTRIES:
        names = defaultdict(list)
        for name, source in registry.sources().items():
            names[source.file if source.is_plugin else source.module.partition(".")[0]].append(name)
        sections[f"Registered as {registry.kind}"] = {origin: ", ".join(sorted(names[origin])) for origin in names}
    return sections | {
        "Broken plugins": {str(number): fault for number, fault in enumerate(discovery.broken.values(), 1)}
    }


def _backends() -> Section:
    from unmurk.ops import backends
    from unmurk.support.devices import default_device

    section = {"device": default_device().type, **backends.try_all(default_device())}
    for (operator, backend, _), fault in backends.faults.items():
        section[operator] += f"  ({backend}: {fault or 'passed its trial'})"
    return section


def _formatted(title: str, section: Section) -> str:
    width = max(map(len, section))
    values = (value if isinstance(value, str) else json.dumps(value) for value in section.values())
    return "\n".join([title, *(f"  {name:<{width}}  {value}" for name, value in zip(section, values, strict=True))])
