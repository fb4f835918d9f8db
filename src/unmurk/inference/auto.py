"""`unmurk.load`, and the model `auto`, which applies what each photo needs."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from unmurk.images.arrays import Pixels, split_alpha
from unmurk.inference import AUTO, restorer
from unmurk.inference.restorer import Restorer, check_image
from unmurk.inference.symptoms import symptoms_of
from unmurk.weights import SHIPPED

CLASSIFIER = SHIPPED / "auto.json"
"""For each model, a bias and a weight for each symptom. `unmurk.data.fit_auto` writes it."""

STAGES = ("weather", "deblur"), ("dehaze", "lowlight")
"""At most one model of each stage is applied. Detail goes first, since those nets learnt on untouched photos."""

MODELS = tuple(name for stage in STAGES for name in stage)
SMALLEST_SIDE = 16
"""There is nothing to judge in a smaller image, which is left as it is."""


def load(name_or_file: str | Path = AUTO, **options: Any) -> "Restorer | Auto":
    """A shipped model or a weights file, ready to call on an image. See `Restorer` for the options."""
    return Auto(**options) if name_or_file == AUTO else restorer.load(name_or_file, **options)


class Auto:
    """Call it as you would a `Restorer`, whose options each model gets."""

    def __init__(self, tones_only: bool = False, **options: Any) -> None:
        self._stages = STAGES[1:] if tones_only else STAGES
        self._witnesses = {name: restorer.load(name, device=options.get("device")) for name in MODELS}
        self._models = {
            name: restorer.load(name, tones_only=tones_only, **options) for stage in self._stages for name in stage
        }
        self._classifier: dict[str, dict[str, float]] = json.loads(CLASSIFIER.read_bytes())["weights"]

    def choose(self, image: Pixels) -> dict[str, Restorer]:
        """The models that this image needs, by name and in order. A good photo needs none."""
        check_image(image)
        if min(image.shape[:2]) < SMALLEST_SIDE:
            return {}
        symptoms = symptoms_of(split_alpha(image)[0], self._witnesses) | {"bias": 1}
        odds = {
            name: sum(weight * symptoms[symptom] for symptom, weight in weights.items())
            for name, weights in self._classifier.items()
        }
        likeliest = (max(stage, key=odds.__getitem__) for stage in self._stages)
        return {name: self._models[name] for name in likeliest if odds[name] > 0}

    def __call__(self, image: Pixels) -> Pixels:
        return in_turn(self.choose(image), image)


def in_turn(models: Mapping[str, Restorer], image: Pixels) -> Pixels:
    for model in models.values():
        image = model(image)
    return image if models else image.copy()
