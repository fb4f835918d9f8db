"""`unmurk downstream`"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from unmurk.cli.restore import add_device_option
from unmurk.errors import UnmurkError


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("degraded", type=Path, metavar="DEGRADED_DIR")
    parser.add_argument("restored", type=Path, metavar="RESTORED_DIR")
    parser.add_argument("clean", type=Path, metavar="CLEAN_DIR")
    parser.add_argument("-o", "--output", required=True, type=Path, metavar="OUT_DIR", help="the folder for results")
    parser.add_argument(
        "--detector",
        default="facebook/detr-resnet-50",
        metavar="NAME_OR_DIR",
        help="a COCO detector of the transformers library (default: %(default)s)",
    )
    parser.add_argument(
        "--segmenter", default="facebook/sam-vit-base", metavar="NAME_OR_DIR", help="a SAM (default: %(default)s)"
    )
    parser.add_argument(
        "--threshold", type=float, default=0.7, help="the confidence that a detection must pass (default: %(default)s)"
    )
    add_device_option(parser)


def run(arguments: Namespace) -> None:
    if not 0 < arguments.threshold < 1:
        raise UnmurkError(f"--threshold must lie between 0 and 1, not {arguments.threshold}")

    from unmurk.evaluation.downstream import models
    from unmurk.evaluation.downstream.output import tabulate, write_files, write_pictures
    from unmurk.evaluation.downstream.study import Study, read_scene
    from unmurk.evaluation.folders import Outputs
    from unmurk.support.devices import usable_device
    from unmurk.support.progress import track

    outputs = Outputs(arguments.restored, arguments.clean, arguments.degraded)
    for index in track(range(len(outputs)), "Checking images"):  # the models take seconds on each
        read_scene(outputs, index)
    device = usable_device(arguments.device)
    study = Study(
        models.Detector(arguments.detector, arguments.threshold, device), models.Segmenter(arguments.segmenter, device)
    )
    for index, name in enumerate(track(outputs.names, "Detecting and segmenting")):
        write_pictures(arguments.output, name, study.add(name, read_scene(outputs, index)))
    if not study.sightings:
        raise UnmurkError(
            f"The detector finds no vehicle or pedestrian in {arguments.clean}: there is nothing to score"
        )

    settings = {key: getattr(arguments, key) for key in ("detector", "segmenter", "threshold")}
    table = tabulate(study, settings)
    print(table.plain(), end="")
    write_files(arguments.output, study, settings, table, outputs.names)
    print(f"\nThe report is {arguments.output / 'report.html'}")
