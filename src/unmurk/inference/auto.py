"""`unmurk.load`, and the model `auto`, which applies what each photo needs."""

import json
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from unmurk.errors import UnmurkError
from unmurk.images.arrays import Pixels, split_alpha
from unmurk.images.kinds import check_image, in_kind
from unmurk.inference import AUTO, DEBLUR, restorer
from unmurk.inference.deblur import WORKING_PIXELS, Deblurrer, finds_blur
from unmurk.inference.reduced import reduce
from unmurk.inference.restorer import NO_TONES, Restorer
from unmurk.inference.symptoms import symptoms_of
from unmurk.weights import SHIPPED

CLASSIFIER = SHIPPED / "auto.json"
"""For each model, a bias and a weight for each symptom. `unmurk.data.fit_auto` writes it."""

MODELS = "weather", "dehaze", "lowlight"
"""Those that the classifier judges. `deblur` tells by itself whether it has anything to do."""

CAUTION = 0.5
"""The least log-odds at which a model is applied. Harming a good photo is worse than passing over a faint fault."""

SMALLEST_SIDE = 16
"""There is nothing to judge in a smaller image, which is left as it is."""


def load(name_or_file: str | Path = AUTO, **options: Any) -> "Restorer | Auto":
    """A shipped model or a weights file, ready to call on an image. See `Restorer` for the options."""
    if name_or_file == DEBLUR:
        if options.pop("tones_only", False):
            raise UnmurkError(NO_TONES)
        return Restorer(Deblurrer(), **options)
    return Auto(**options) if name_or_file == AUTO else restorer.load(name_or_file, **options)


class Auto:
    """Call it as you would a `Restorer`, whose options each net gets."""

    def __init__(self, tones_only: bool = False, **options: Any) -> None:
        self._tones_only = tones_only
        self._models = {
            name: restorer.load(name, tones_only=tones_only and name != "weather", **options) for name in MODELS
        }
        self._witnesses = {
            name: Restorer(model.net, model.details, device=model.device) for name, model in self._models.items()
        }
        self._models[DEBLUR] = Restorer(Deblurrer(), device="cpu", strength=options.get("strength", 1))
        self._classifier: dict[str, dict[str, float]] = json.loads(CLASSIFIER.read_bytes())["weights"]

    def choose(self, image: Pixels) -> dict[str, Restorer]:
        """The models that this image needs, by name and in order. A good photo needs none."""
        check_image(image)
        if min(image.shape[:2]) < SMALLEST_SIDE:
            return {}
        colour = split_alpha(image)[0]
        symptoms = symptoms_of(colour, self._witnesses) | {"bias": 1}
        odds = {
            name: sum(weight * symptoms[symptom] for symptom, weight in weights.items())
            for name, weights in self._classifier.items()
        }
        tones = max("dehaze", "lowlight", key=odds.__getitem__)
        names = [tones] if odds[tones] > CAUTION else []
        # Detail goes first, since `weather` learnt on untouched tones. Haze can pass for blur, and blur for drops.
        if not self._tones_only:
            if names != ["dehaze"] and finds_blur(reduce(colour, math.isqrt(WORKING_PIXELS))[0]):
                names.insert(0, DEBLUR)
            elif odds["weather"] > CAUTION:
                names.insert(0, "weather")
        return {name: self._models[name] for name in names}

    def __call__[Picture](self, image: Picture) -> Picture:
        return in_kind(lambda pixels: in_turn(self.choose(pixels), pixels), image)


def in_turn(models: Mapping[str, Restorer], image: Pixels) -> Pixels:
    for model in models.values():
        image = model(image)
    return image if models else image.copy()
