"""Draws examples.jpg: scikit-image's CC0 and public-domain photos, degraded (top) and restored (bottom)."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageOps
from skimage import data

import unmurk
from unmurk.data.degradations.mix import Mix

SIZE = (420, 280)
EXAMPLES = [
    ("lowlight", {"low_light": {"stops": 5, "tint": 0}}, data.astronaut),
    ("dehaze", {"haze": {"density": 2.2, "airlight": 0.85}}, data.coffee),
    ("weather", {"rain_streaks": {"coverage": 0.35, "brightness": 0.4, "length": 50, "width": 1.6}}, data.rocket),
    ("deblur", {"motion_blur": {"length": 17}}, data.chelsea),
]

sheet = Image.new("RGB", (len(EXAMPLES) * SIZE[0], 2 * SIZE[1]))
for column, (model, degradation, photo) in enumerate(EXAMPLES):
    _, degraded = Mix([degradation])(photo(), np.random.default_rng(0))
    for row, (label, pixels) in enumerate([("input", degraded), (f"--model {model}", unmurk.load(model)(degraded))]):
        panel = ImageOps.fit(Image.fromarray(pixels), SIZE, centering=(0.5, 0))
        ImageDraw.Draw(panel).text((10, 8), label, font_size=20, stroke_width=2, stroke_fill="black")
        sheet.paste(panel, (column * SIZE[0], row * SIZE[1]))
sheet.save(Path(__file__).with_name("examples.jpg"), quality=85)
