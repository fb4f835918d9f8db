"""The page's addresses. A photo is restored within one request, so leaving the page stops its job."""

import json
import re
import secrets
import shutil
import tempfile
import threading
from collections.abc import Iterator, Mapping
from contextlib import closing
from ipaddress import ip_address
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import unquote, urlsplit
from zipfile import ZipFile

from unmurk.errors import UnmurkError, import_extra
from unmurk.images.finding import IMAGE_SUFFIXES
from unmurk.inference import PURPOSES
from unmurk.inference.jobs import output_name
from unmurk.web import MAX_MEGABYTES, MAX_MEGAPIXELS, MAX_PHOTOS
from unmurk.web.worker import Worker

flask: Any = import_extra("flask", "serve")
waitress: Any = import_extra("waitress", "serve")

POLICY = "default-src 'self'; frame-ancestors 'none'"


def build_app(models: Mapping[str, str], worker: Worker, folder: Path, keep_minutes: float, local: bool) -> Any:
    """`models` has what `unmurk.load` takes, by the name on the page. `local` is whether only this machine may ask."""
    app = flask.Flask(__name__, template_folder=".", static_folder="static")
    request = flask.request
    results: dict[str, tuple[Path, str]] = {}  # by secret key: the file, and the name that it is downloaded under

    @app.before_request
    def refuse_other_sites() -> None:
        if local and not is_this_machine(urlsplit(request.host_url).hostname or ""):
            flask.abort(403)  # a site's own name, pointed at this machine

    @app.after_request
    def restrict(response: Any) -> Any:
        response.headers.update({"Content-Security-Policy": POLICY, "Cache-Control": "no-store"})
        return response

    @app.get("/")
    def page() -> str:
        purposes = {label: PURPOSES.get(name, "") for label, name in models.items()}
        limits = {"megabytes": MAX_MEGABYTES, "megapixels": MAX_MEGAPIXELS, "photos": MAX_PHOTOS}
        return flask.render_template("page.html", models=purposes, minutes=f"{keep_minutes:g}", **limits)

    @app.post("/restore")
    def restore() -> Any:
        """The body is the photo, and the answer is lines of JSON. Other sites cannot send the header with its name."""
        name = PurePosixPath(unquote(request.headers.get("Photo-Name") or flask.abort(400)))
        label, percent = request.args["model"], request.args.get("strength", 100, int)
        if label not in models or not 0 <= percent <= 100:
            flask.abort(400)
        key = secrets.token_hex(16)
        upload = folder / key / f"upload{name.suffix if re.fullmatch(r'[.][A-Za-z0-9]{1,8}', name.suffix) else ''}"
        result = output_name(upload.with_stem("result"))
        result = result if result.suffix.lower() in IMAGE_SUFFIXES else result.with_suffix(".png")
        words = name.stem, label + f"-{percent}" * (percent < 100)
        download = ".".join(re.sub(r"[\\/:\0-\x1f]", "_", word) for word in words) + result.suffix
        body = request.stream

        def lines() -> Iterator[str]:
            try:
                upload.parent.mkdir()
                with upload.open("wb") as file:
                    shutil.copyfileobj(body, file)
                with closing(worker.restore(models[label], percent / 100, upload, result)) as job:  # type: ignore[type-var]
                    for news in job:
                        if "error" in news:
                            news["error"] = news["error"].replace(str(upload), name.name)
                        elif "done" in news:
                            upload.unlink()
                            keep(key, result, download)
                            news["done"] |= {"key": key, "name": download}
                        yield json.dumps(news) + "\n"
            finally:
                if key not in results:
                    forget(key)

        return flask.Response(lines(), mimetype="application/x-ndjson")

    def keep(key: str, result: Path, download: str) -> None:
        results[key] = result, download
        timer = threading.Timer(60 * keep_minutes, forget, [key])
        timer.daemon = True
        timer.start()

    @app.delete("/results/<key>")
    def delete(key: str) -> str:
        if key in results:
            forget(key)
        return ""

    def forget(key: str) -> None:
        results.pop(key, None)
        shutil.rmtree(folder / key, ignore_errors=True)

    @app.get("/results/<key>/<any(before,after):side>")
    def preview(key: str, side: str) -> Any:
        return flask.send_file((results.get(key) or flask.abort(410))[0].with_name(f"{side}.png"))

    @app.get("/download")
    def download() -> Any:
        files = [results.get(key) or flask.abort(410) for key in dict.fromkeys(request.args.getlist("key"))]
        if len(files) == 1:
            return flask.send_file(files[0][0], as_attachment=True, download_name=files[0][1])
        archive = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115 (the response closes it)
        with ZipFile(archive, "w") as content:
            for number, (file, name) in enumerate(files if request.method == "GET" else [], 1):
                taken = name.casefold() in map(str.casefold, content.namelist())
                content.write(file, f"{number}/{name}" if taken else name)
        archive.seek(0)
        return flask.send_file(archive, as_attachment=True, download_name="restored.zip")

    return app


def is_this_machine(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def listen(app: Any, host: str, port: int | None) -> tuple[Any, int]:
    """A server that is ready to `run`, and its port."""
    for number in range(7860, 7960) if port is None else [port]:
        try:
            limit = MAX_MEGABYTES * 10**6 + 1
            server = waitress.create_server(app, host=host, port=number, threads=16, max_request_body_size=limit)
        except (OSError, ValueError, OverflowError):
            continue
        return server, int(getattr(server, "effective_port", number))
    where = f"{host}, port {port}" if port is not None else host
    raise UnmurkError(f"Cannot listen on {where}: it is in use, or not this machine's. Try another")
