"""The page of `unmurk compare` and `unmurk evaluate`."""

import hashlib
from collections.abc import Sequence
from io import BytesIO
from pathlib import Path
from typing import Any
from urllib.parse import quote

from matplotlib import colormaps
from PIL import Image

from unmurk.evaluation.gallery import Panel, panels_of
from unmurk.evaluation.methods import Method, leads
from unmurk.evaluation.report import pictures, write_page
from unmurk.evaluation.report.views import Views
from unmurk.evaluation.summary import decimals_of, heading_of
from unmurk.evaluation.tables import Table
from unmurk.images import to_tensor
from unmurk.support.files import write_atomically
from unmurk.support.progress import track

EMBEDDED_BYTES = 64 * 2**20
"""Further pictures go into a folder beside the page, since a browser is slow to open a larger one."""


class _Album:
    """Keeps pictures without loss, and gives each an address."""

    def __init__(self, page: Path) -> None:
        self.folder, self.room = page.with_name(f"{page.stem}_pictures"), EMBEDDED_BYTES

    def keep(self, content: bytes, kind: str) -> str:
        self.room -= len(content)
        if self.room >= 0:
            return pictures.data_address(content, kind)
        name = f"{hashlib.sha256(content).hexdigest()[:24]}.{kind}"  # so that it replaces no other picture
        write_atomically(self.folder / name, content)
        return quote(f"{self.folder.name}/{name}", errors="surrogateescape")

    def describe(self, panel: Panel) -> dict[str, Any]:
        content = BytesIO()
        Image.fromarray(panel.pixels).save(content, "PNG", compress_level=1)
        power = pictures.power_spectrum(to_tensor(panel.pixels))
        spectrum = pictures.heat_map(pictures.decibels(power), *pictures.SPECTRUM_DECIBELS, "viridis")
        return {
            "label": panel.label,
            "scores": panel.scores,
            "isClean": panel.is_clean,
            "size": panel.pixels.shape[1::-1],
            "picture": self.keep(content.getvalue(), "png"),
            "spectrum": self.keep(spectrum, "jpeg"),
            "profile": [[round(x, 4), round(y, 1)] for x, y in pictures.radial_profile(power)],
        }


def write_report(path: Path, methods: Sequence[Method], table: Table, views: Views | None = None) -> None:
    results, album = methods[0].results, _Album(path)
    lead = {name: leads(methods, name) for name in results.names}
    images = [
        {
            "name": image.name,
            "scores": [method.results.images[index].scores for method in methods],
            "lead": {name: lead[name][index] for name in results.names},
            "panels": [album.describe(panel) for panel in panels_of(methods, index)],
        }
        for index, image in enumerate(track(results.images, "Drawing"))
    ]
    metrics = [
        {"name": name, "heading": heading_of(results, name), "decimals": decimals_of(results, name)}
        for name in results.names
    ]
    write_page(
        path,
        "scores.html",
        title=f"Scores of {', '.join(method.name for method in methods)}",
        table=table,
        data={"methods": [method.name for method in methods], "metrics": metrics, "images": images},
        folder=album.folder.name if album.room < 0 else None,
        seeded=any(len(method.runs) > 1 for method in methods),
        views=views,
        decibels=pictures.SPECTRUM_DECIBELS,
        inferno=pictures.colour_bar("inferno"),
        viridis=pictures.colour_bar("viridis"),
        palette=colormaps["inferno"]([step / 16 for step in range(17)])[:, :3].T.round(3).tolist(),
    )
