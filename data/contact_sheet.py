"""A picture of some pairs of a store, where a mispairing shows at a glance."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from unmurk.images import write_image
from unmurk.images.encoding import to_8_bits
from unmurk.support.threads import in_threads

from .store import Store

_PAIRS = 12
_ACROSS = 3
_WIDTH, _HEIGHT = 256, 176
_CAPTION = 20
_GAP = 12


def write_contact_sheet(store: Store) -> Path:
    """Draw pairs from all through the store, the degraded image to the left of the clean one, beside the store."""

    def draw_pair(index: int) -> Image.Image:
        pair = store.load(index)
        cell = Image.new("RGB", (len(pair.images) * _WIDTH, _HEIGHT + _CAPTION), "white")
        for place, (side, image) in enumerate(pair.images.items()):
            picture = Image.fromarray(to_8_bits(image))
            picture.thumbnail((_WIDTH - 2, _HEIGHT))
            panel = Image.new("RGB", (_WIDTH - 2, _HEIGHT + _CAPTION), "white")
            panel.paste(picture, (0, _CAPTION))
            caption = "/".join(pair.paths[side].split("/")[-2:])[-40:]
            # The built-in font has few letters beyond ASCII.
            text = caption.encode("ascii", "replace").decode()
            ImageDraw.Draw(panel).text((0, 3), text, fill="black", font=ImageFont.load_default(12))
            cell.paste(panel, (place * _WIDTH, 0))
        return cell

    indices = np.linspace(0, len(store) - 1, min(_PAIRS, len(store))).round().astype(int).tolist()
    cells = list(in_threads(draw_pair, indices))
    width, height = cells[0].width + _GAP, cells[0].height + _GAP
    columns, rows = min(_ACROSS, len(cells)), -(-len(cells) // _ACROSS)
    sheet = Image.new("RGB", (columns * width + _GAP, rows * height + _GAP), "white")
    for number, cell in enumerate(cells):
        sheet.paste(cell, (_GAP + number % _ACROSS * width, _GAP + number // _ACROSS * height))
    path = store.path.with_name(f"{store.path.stem}.contact-sheet.png")
    write_image(path, np.asarray(sheet))
    return path
