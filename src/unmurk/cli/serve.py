"""`unmurk serve`"""

import os
import signal
from argparse import ArgumentParser, Namespace
from pathlib import Path
from tempfile import TemporaryDirectory

from unmurk.cli.restore import add_device_option


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--model",
        nargs="+",
        action="extend",
        metavar="NAME_OR_FILE",
        help="the models to offer (default: the shipped ones)",
    )
    parser.add_argument("--host", default="127.0.0.1", help="the address to listen on (default: this machine only)")
    parser.add_argument("--port", type=int, help="default: the first free one from 7860")
    add_device_option(parser)


def run(arguments: Namespace) -> None:
    from unmurk.inference import AUTO, DEBLUR
    from unmurk.inference.auto import load
    from unmurk.weights import shipped_names

    names = arguments.model or [AUTO, *sorted([DEBLUR, *shipped_names()])]
    stems = [Path(name).stem for name in names]
    labels = stems if len(set(stems)) == len(stems) else names
    models = {label: load(name, device=arguments.device) for label, name in zip(labels, names, strict=True)}

    # Photos stay in a folder that only this user can read, and go with it: on `kill` as on Ctrl-C.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with TemporaryDirectory(prefix="unmurk-serve-") as cache:
        os.environ.update(GRADIO_TEMP_DIR=cache, GRADIO_ANALYTICS_ENABLED="False")
        from unmurk.inference.web import build_page, launch

        page = build_page(models)
        print(f"Open {launch(page, arguments.host, arguments.port)} in a browser. Ctrl-C stops.", flush=True)
        page.block_thread()
