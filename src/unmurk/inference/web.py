"""The page of `unmurk serve`: drop a photo, pick a model, drag the slider, download."""

import html
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import cv2

from unmurk.errors import UnmurkError, import_extra
from unmurk.images.decoding import read_still
from unmurk.images.encoding import to_8_bits, write_photo
from unmurk.images.finding import IMAGE_SUFFIXES
from unmurk.images.photo import Photo
from unmurk.inference.auto import Auto, in_turn
from unmurk.inference.restorer import Restorer

gr: Any = import_extra("gradio", "serve")

MAX_MEGABYTES = 100
MAX_MEGAPIXELS = 64
PREVIEW_SIDE = 2048
KEEP_SECONDS = 3600


def build_page(models: Mapping[str, Restorer | Auto]) -> Any:
    def restore(upload: str | None, model: str) -> Iterator[tuple[Any, Any]]:
        yield None, gr.DownloadButton(value=None, interactive=False)  # never an old result beside a new photo
        if upload is None:
            return
        with TemporaryDirectory() as folder:  # Gradio copies what is yielded
            try:
                before, after, result = restore_upload(models[model], Path(upload), Path(folder))
            except UnmurkError as error:
                message = str(error).replace(upload, Path(upload).name)
                raise gr.Error(html.escape(message), duration=None, print_exception=False) from error
            yield (before, after), gr.DownloadButton(value=result, interactive=True)

    with gr.Blocks(title="unmurk", analytics_enabled=False, delete_cache=(KEEP_SECONDS // 6, KEEP_SECONDS)) as page:
        gr.Markdown("# unmurk")
        with gr.Row():
            with gr.Column(scale=1):
                limits = f"up to {MAX_MEGAPIXELS} megapixels and {MAX_MEGABYTES} MB"
                upload = gr.File(label=f"Photo, {limits}", file_types=sorted(IMAGE_SUFFIXES), height=220)
                model = gr.Radio(list(models), value=next(iter(models)), label="Model")
                download = gr.DownloadButton("Download", variant="primary", interactive=False)
            with gr.Column(scale=3):
                slider = gr.ImageSlider(
                    label="Before and after", interactive=False, buttons=["fullscreen"], max_height=800
                )
        # One photo at a time, since each may take the whole memory budget.
        gr.on(
            [upload.change, model.change],
            restore,
            [upload, model],
            [slider, download],
            api_name="restore",
            concurrency_limit=1,
            trigger_mode="always_last",
        )
    return page.queue(max_size=16)


def launch(page: Any, host: str, port: int | None) -> str:
    """Start serving in the background, and return the address. Gradio's environment variables cannot widen it."""
    try:
        return page.launch(
            server_name=host,
            server_port=port,
            share=False,
            max_file_size=MAX_MEGABYTES * 10**6,
            theme=gr.themes.Default(font=["system-ui", "sans-serif"], font_mono=["monospace"]),  # no fonts to fetch
            footer_links=[],
            run_history=False,
            enable_monitoring=False,
            ssr_mode=False,
            mcp_server=False,
            prevent_thread_lock=True,
            quiet=True,
        )[1]
    except (OSError, OverflowError) as error:
        where = f"{host}, port {port}" if port is not None else host
        raise UnmurkError(f"Cannot listen on {where}: it is in use, or not this machine's. Try another") from error


def restore_upload(restorer: Restorer | Auto, upload: Path, folder: Path) -> tuple[Path, Path, Path]:
    """Write into `folder` the two previews and the full result, which has the upload's format."""
    photo = read_still(upload, MAX_MEGAPIXELS * 10**6)
    chosen = restorer.choose(photo.pixels)
    restored = replace(photo, pixels=in_turn(chosen, photo.pixels))
    if isinstance(restorer, Auto):
        gr.Info(f"Applied: {', then '.join(chosen)}" if chosen else "This photo needs nothing", duration=None)
    paths = folder / "before.png", folder / "after.png", folder / f"{upload.stem}.restored{upload.suffix}"
    for path, content in zip(paths, (_preview(photo), _preview(restored), restored), strict=True):
        write_photo(path, content)
    return paths


def _preview(photo: Photo) -> Photo:
    """Browsers show neither TIFF nor HEIC, and need no more than a screen of pixels."""
    height, width = photo.pixels.shape[:2]
    factor = min(1, PREVIEW_SIDE / max(height, width))
    size = max(1, round(width * factor)), max(1, round(height * factor))
    return Photo(
        to_8_bits(cv2.resize(photo.pixels, size, interpolation=cv2.INTER_AREA)), photo.icc_profile, cicp=photo.cicp
    )
