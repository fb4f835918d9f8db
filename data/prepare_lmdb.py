"""`unmurk prepare`, also run as `python data/prepare_lmdb.py`."""

import argparse
import runpy
import sys
from pathlib import Path

from unmurk.errors import UnmurkError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s DOWNLOAD_DIR OUT_DIR [--layout NAME]\n       %(prog)s --lq DIR --gt DIR OUT.lmdb"
    parser.add_argument(
        "download", nargs="?", type=Path, metavar="DOWNLOAD_DIR", help="a benchmark, as its archives unpack"
    )
    parser.add_argument(
        "out", type=Path, metavar="OUT", help="a folder that gets one <split>.lmdb per split, or with --lq, one LMDB"
    )
    parser.add_argument("--layout", metavar="NAME", help="the benchmark, such as gopro, if it is not recognised")
    parser.add_argument("--lq", type=Path, metavar="DIR", help="your degraded images; alone, a set with no clean side")
    parser.add_argument("--gt", type=Path, metavar="DIR", help="your clean images; alone, a set for SyntheticDataset")
    parser.add_argument(
        "--skip-bad", action="store_true", help="list unpaired, unreadable and mis-sized files, and go on without them"
    )
    parser.add_argument(
        "--keep-test-scenes", action="store_true", help="train on RESIDE OTS's test scenes, as papers do"
    )
    parser.add_argument(
        "--tile-jpeg",
        action="store_true",
        help="store JPEG, WebP and HEIC files as tiles too: much faster crops from large photos, in much more space",
    )


def run(arguments: argparse.Namespace) -> None:
    own_folders = bool(arguments.lq or arguments.gt)
    if own_folders == bool(arguments.download) or (own_folders and arguments.layout):
        raise UnmurkError("Give either DOWNLOAD_DIR OUT_DIR [--layout NAME], or --lq DIR --gt DIR OUT.lmdb")
    if own_folders and arguments.out.suffix != ".lmdb":
        raise UnmurkError(f"With --lq or --gt, the output is one LMDB, so {arguments.out} should end in .lmdb")
    if not own_folders and arguments.out.suffix == ".lmdb":
        raise UnmurkError(f"A benchmark gives one LMDB per split, so name a folder for them, not {arguments.out}")

    from unmurk.data.preparing import Preparer

    preparer = Preparer(arguments.skip_bad, arguments.tile_jpeg, arguments.keep_test_scenes)
    if own_folders:
        preparer.folders(arguments.lq, arguments.gt, arguments.out)
    else:
        preparer.download(arguments.download, arguments.out, arguments.layout)


if __name__ == "__main__":
    # Python put this folder first on the path, where datasets.py would hide the library of that name from plugins.
    sys.path = [folder for folder in sys.path if Path(folder) != Path(__file__).resolve().parent]
    sys.argv.insert(1, "prepare")
    runpy.run_module("unmurk", run_name="__main__")
