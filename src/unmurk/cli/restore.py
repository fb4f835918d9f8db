"""`unmurk restore`"""

import json
import sys
from argparse import ArgumentParser, Namespace
from functools import partial
from pathlib import Path
from typing import Any

from unmurk import __version__
from unmurk.errors import UnmurkError
from unmurk.inference import AUTO, DEBLUR, MODES

PIPE = Path("-")
LABELS = {
    "restored": "restored",
    "left": "copied unchanged",
    "skipped": "already done",
    "damaged": "restored but damaged",
    "failed": "failed",
}


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "inputs",
        nargs="+",
        type=Path,
        metavar="INPUT",
        help="photos, videos, folders of them, or - for a video on standard input",
    )
    parser.add_argument(
        "-o",
        "--output",
        required=True,
        type=Path,
        metavar="OUT_DIR",
        help="the folder for results, or - to send one video to standard output",
    )
    parser.add_argument(
        "--model",
        default=AUTO,
        metavar="NAME_OR_FILE",
        help="auto, which picks for each photo (default); lowlight, dehaze, weather or deblur; freanet-lowlight, "
        "freanet-dehaze or famamba-weather; a weights file; or hf://OWNER/NAME",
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
        "copy, the whole with that copy's tones, or two scales (default: by the weights and the free memory)",
    )
    parser.add_argument("--tile", type=int, metavar="PIXELS", help="use tiles with sides of at most this")
    parser.add_argument("--tones-only", action="store_true", help="mend exposure and haze but not noise: far faster")
    parser.add_argument("--strip-location", action="store_true", help="leave out where each photo or video was taken")
    parser.add_argument("--overwrite", action="store_true", help="let results replace those of other inputs")
    add_device_option(parser)
    video = parser.add_argument_group("video")
    video.add_argument("--codec", help="an FFmpeg encoder, such as libx265, ffv1 or rawvideo (default: libx264)")
    video.add_argument("--quality", type=float, help="its CRF or quantiser, where lower is better (default: 18)")
    video.add_argument("--preset", help="its speed, such as ultrafast or slow (default: veryfast)")


def add_device_option(parser: ArgumentParser) -> None:
    parser.add_argument("--device", help="cpu, cuda, cuda:1, ... (default: the GPU if there is one)")


def run(arguments: Namespace) -> int:
    settings = {"mode": arguments.mode, "tile": arguments.tile, "ensemble": arguments.ensemble}
    if arguments.strength != 1:  # so that what was recorded without these still counts as done
        settings["strength"] = arguments.strength
    if arguments.tones_only:
        settings["tones_only"] = True
    encoding = arguments.codec, arguments.quality, arguments.preset
    if PIPE in (arguments.output, *arguments.inputs):
        return _restore_piped(arguments, settings, encoding)

    from unmurk.inference.jobs import plan_jobs

    suffix = f".{arguments.format}" if arguments.format else None
    jobs = plan_jobs(arguments.inputs, arguments.output, suffix, arguments.side_by_side)

    from unmurk.inference.auto import CLASSIFIER, load
    from unmurk.inference.batch import Batch
    from unmurk.inference.ledger import Ledger, digest_of
    from unmurk.weights import find_weights

    # The classifier's file holds the checksums of its models.
    recipe = json.dumps(
        [
            __version__,
            digest_of(CLASSIFIER if arguments.model in (AUTO, DEBLUR) else find_weights(arguments.model)),
            settings,
        ]
    )
    model = load(arguments.model, device=arguments.device, **settings)
    batch = Batch(
        model,
        Ledger(arguments.output, arguments.overwrite),
        recipe + " no place" * arguments.strip_location,
        encoding,
        arguments.strip_location,
    )
    batch.run(jobs)
    for name, sources in batch.losses.items():
        others = f" and {len(sources) - 1} more" * (len(sources) > 1)
        print(f"unmurk: {sources[0]}{others}: not carried over: {name}", file=sys.stderr)
    counts = [f"{batch.outcomes[outcome]} {label}" for outcome, label in LABELS.items() if batch.outcomes[outcome]]
    print(f"{arguments.output}: {', '.join(counts)}")
    return 1 if batch.outcomes["failed"] or batch.outcomes["damaged"] else 0


def _restore_piped(arguments: Namespace, settings: dict[str, Any], encoding: tuple[Any, ...]) -> int:
    if arguments.output != PIPE or len(arguments.inputs) > 1:
        raise UnmurkError("A pipe carries one video, to standard output. Write: unmurk restore - -o - > restored.mkv")
    if sys.stdout.isatty():
        raise UnmurkError("The video would go to the terminal. Add `> restored.mkv`, or pipe it to a player")

    from unmurk.inference.auto import load
    from unmurk.inference.stream import Stream
    from unmurk.inference.video import Encoding, restore_video

    source = None if arguments.inputs == [PIPE] else arguments.inputs[0]
    model = load(arguments.model, device=arguments.device, **settings)
    report = restore_video(partial(Stream, model), source, None, Encoding(*encoding), arguments.strip_location)
    for sentence in (*report.notes, *(f"error: {damage}" for damage in report.damage)):
        print(f"unmurk: {sentence}", file=sys.stderr)
    return 1 if report.damage else 0
