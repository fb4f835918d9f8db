"""`unmurk restore`"""

import json
from argparse import ArgumentParser, Namespace
from pathlib import Path

from unmurk import __version__
from unmurk.inference import MODES


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("inputs", nargs="+", type=Path, metavar="INPUT", help="photos, videos, or folders of them")
    parser.add_argument("-o", "--output", required=True, type=Path, metavar="OUT_DIR", help="the folder for results")
    parser.add_argument(
        "--model",
        required=True,
        metavar="NAME_OR_FILE",
        help="lowlight, dehaze, weather, freanet-lowlight, freanet-dehaze, famamba-weather, or a weights file",
    )
    parser.add_argument(
        "--format", choices=["png", "jpg", "webp", "tif"], help="of the restored photos (default: that of each input)"
    )
    parser.add_argument(
        "--strength", type=float, default=1.0, help="how much of the change to make, from 0 to 1 (default: 1)"
    )
    parser.add_argument("--side-by-side", action="store_true", help="also write each photo's before and after as one")
    parser.add_argument("--ensemble", action="store_true", help="average over 8 flips and turns, in 8 times the time")
    parser.add_argument(
        "--mode",
        choices=MODES,
        default="auto",
        help="the whole image, that with local statistics (TLC), large tiles, crop-sized patches, a crop-sized "
        "copy, or the whole with that copy's tones (default: by the weights and the free memory)",
    )
    parser.add_argument("--tile", type=int, metavar="PIXELS", help="use tiles with sides of at most this")
    add_device_option(parser)


def add_device_option(parser: ArgumentParser) -> None:
    parser.add_argument("--device", help="cpu, cuda, cuda:1, ... (default: the GPU if there is one)")


def run(arguments: Namespace) -> int:
    from unmurk.inference.jobs import plan_jobs

    suffix = f".{arguments.format}" if arguments.format else None
    jobs = plan_jobs(arguments.inputs, arguments.output, suffix, arguments.side_by_side)

    from unmurk.inference.batch import Batch
    from unmurk.inference.ledger import Ledger, digest_of
    from unmurk.inference.restorer import load
    from unmurk.weights import find_weights

    weights = find_weights(arguments.model)
    settings = {"mode": arguments.mode, "tile": arguments.tile, "ensemble": arguments.ensemble}
    if arguments.strength != 1:  # so that what was recorded without it still counts as done
        settings["strength"] = arguments.strength
    recipe = json.dumps([__version__, digest_of(weights), settings])
    batch = Batch(load(weights, device=arguments.device, **settings), Ledger(arguments.output), recipe)
    batch.run(jobs)
    labels = {"restored": "restored", "skipped": "already done", "failed": "failed"}
    counts = [f"{batch.outcomes[outcome]} {label}" for outcome, label in labels.items() if batch.outcomes[outcome]]
    print(f"{arguments.output}: {', '.join(counts)}")
    return 1 if batch.outcomes["failed"] else 0
