"""`unmurk serve`"""

import signal
from argparse import ArgumentParser, Namespace
from contextlib import closing
from pathlib import Path

from unmurk.cli.restore import add_device_option
from unmurk.errors import UnmurkError
from unmurk.inference import PURPOSES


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
    parser.add_argument(
        "--keep", type=float, default=60, metavar="MINUTES", help="how long a result can be downloaded (default: 60)"
    )
    add_device_option(parser)


def run(arguments: Namespace) -> None:
    if not 0 < arguments.keep <= 7 * 24 * 60:
        raise UnmurkError("--keep takes a number of minutes, up to a week's")

    from unmurk.web.server import build_app, is_this_machine, listen
    from unmurk.web.storage import private_folder
    from unmurk.web.worker import Worker

    names = list(dict.fromkeys(arguments.model or PURPOSES))
    stems = [Path(name).stem for name in names]
    models = dict(zip(stems if len(set(stems)) == len(stems) else names, names, strict=True))
    for ending in {"SIGTERM", "SIGHUP"} & set(dir(signal)):  # `kill` and a closed terminal clean up as Ctrl-C does
        if signal.getsignal(getattr(signal, ending)) != signal.SIG_IGN:  # as under nohup
            signal.signal(getattr(signal, ending), signal.default_int_handler)
    with private_folder() as folder, closing(Worker(names, arguments.device)) as worker:
        app = build_app(models, worker, folder, arguments.keep, is_this_machine(arguments.host))
        server, port = listen(app, arguments.host, arguments.port)
        host = f"[{arguments.host}]" if ":" in arguments.host else arguments.host
        print(f"Open http://{host}:{port}/ in a browser. Ctrl-C stops.", flush=True)
        server.run()
