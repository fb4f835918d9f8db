"""Per-image scores with the record of how they were made, and their JSON and CSV files."""

import csv
import hashlib
import io
import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from math import isfinite
from pathlib import Path
from typing import TYPE_CHECKING, Any

from unmurk import __version__
from unmurk.errors import UnmurkError
from unmurk.support.files import write_atomically

if TYPE_CHECKING:
    from unmurk.metrics.scoring import Scorer

FORMAT_VERSION = 1
_OWN_COLUMNS = ("name", "subset", "clean", "protocol")


@dataclass(frozen=True)
class ImageScores:
    name: str
    scores: dict[str, float]
    subset: str | None = None
    clean: str | None = None
    """Names the clean image. Images that share one are versions of one scene."""

    clean_digest: str | None = None
    """Of its pixels, so that scores against other targets of the same names are not compared."""

    def was_scored_against(self, clean: Any) -> bool:
        return self.clean_digest in (None, None if clean is None else _digest_of(clean.numpy(force=True)))


@dataclass
class Results:
    method: str
    protocol: str
    description: str
    """The protocol in words."""

    metrics: dict[str, dict[str, Any]]
    """By name: `type`, `better` and the metric's options."""

    benchmark: str | None = None
    images: list[ImageScores] = field(default_factory=list)
    mode: str | None = None
    """How the net ran, if unmurk made the images."""
    weights: dict[str, Any] | None = None
    """From `unmurk test`: their `file`, its `sha256`, and the `iteration` and `seed` that made it."""

    @classmethod
    def of(cls, scorer: "Scorer", method: str, benchmark: str | None = None) -> "Results":
        for name in _OWN_COLUMNS:
            if name in scorer.names:
                raise UnmurkError(f"A metric cannot be called '{name}': the results have a column of that name")
        return cls(method, scorer.protocol.name, scorer.description, scorer.settings, benchmark)

    def add(
        self,
        name: str,
        scores: Mapping[str, float],
        subset: str | None = None,
        clean: str | None = None,
        pixels: Any = None,
    ) -> None:
        """`pixels` is the clean image's tensor."""
        digest = None if pixels is None else _digest_of(pixels.numpy(force=True))
        self.images.append(ImageScores(name, dict(scores), subset or None, clean, digest))

    @property
    def names(self) -> list[str]:
        """The metrics that gave scores. With no clean images, those that need them gave none."""
        return list(self.images[0].scores) if self.images else []

    @property
    def subsets(self) -> list[str]:
        return sorted({image.subset for image in self.images if image.subset})

    def keep_metrics(self, names: Sequence[str]) -> None:
        if missing := [name for name in names if name not in self.names]:
            raise UnmurkError(f"{self.method} has no scores for {', '.join(missing)}, only for {', '.join(self.names)}")
        self.metrics = {name: self.metrics[name] for name in names}
        self.images = [replace(image, scores={name: image.scores[name] for name in names}) for image in self.images]

    def select(self, subset: str | None = None) -> list[ImageScores]:
        return [image for image in self.images if subset in (None, image.subset)]

    def mean(self, subset: str | None = None) -> dict[str, float]:
        """The mean of the per-image scores, as the papers report it."""
        images = self.select(subset)
        return {name: sum(image.scores[name] for image in images) / len(images) for name in self.names}

    def higher_is_better(self, name: str) -> bool:
        return self.metrics[name]["better"] == "higher"

    def to_json(self) -> dict[str, Any]:
        return {
            "format_version": FORMAT_VERSION,
            "version": __version__,
            "weights": self.weights,
            "method": self.method,
            "benchmark": self.benchmark,
            "protocol": self.protocol,
            "mode": self.mode,
            "description": self.description,
            "metrics": self.metrics,
            "mean": self.mean(),
            "subsets": {name: {"count": len(self.select(name)), "mean": self.mean(name)} for name in self.subsets},
            "images": [
                {"name": image.name, "subset": image.subset, "clean": image.clean, **image.scores}
                for image in self.images
            ],
            "clean_digests": {image.name: image.clean_digest for image in self.images if image.clean_digest},
        }

    def write_json(self, path: Path) -> None:
        write_json(path, self.to_json())

    def write_csv(self, path: Path, others: Sequence["Results"] = ()) -> None:
        """`others` have the same images in the same order. Their scores go into further columns."""
        rows = [
            [each.name, each.subset, each.clean, self.protocol, *each.scores.values(), self.mode]
            + [score for other in others for score in other.images[index].scores.values()]
            for index, each in enumerate(self.images)
        ]
        further = [f"{other.method} {name}" for other in others for name in other.names]
        write_csv(path, [[*_OWN_COLUMNS, *self.names, "mode", *further], *rows])

    @classmethod
    def read_json(cls, path: Path) -> "Results":
        from pydantic import TypeAdapter

        try:
            saved = json.loads(path.read_bytes())
            if saved["format_version"] > FORMAT_VERSION:
                raise UnmurkError(f"{path} has results format {saved['format_version']}: upgrade unmurk to read it")
            results = TypeAdapter(cls).validate_python(saved | {"images": []})
            read_image = TypeAdapter(ImageScores).validate_python
            digests = dict(saved.get("clean_digests", {}))
            for image in saved["images"]:
                scores = {name: float(image[name]) for name in saved["mean"]}
                digest = digests.get(image["name"])
                results.images.append(read_image(image | {"scores": scores, "clean_digest": digest}))
            results.metrics = {name: results.metrics[name] for name in results.names}
        except OSError as error:
            raise UnmurkError(f"Cannot read {path}: {error.strerror}") from error
        except (ValueError, KeyError, TypeError) as error:
            raise UnmurkError(f"{path} is not a results file of unmurk, or is damaged") from error
        if not results.names:
            raise UnmurkError(f"{path} holds no scores")
        return results


def _digest_of(values: Any) -> str:
    """Of a sample of them at 8 bits, which is the same whether they are held as integers or as floats."""
    from unmurk.images.arrays import white_of

    sample = values[:, ::4, ::4] * (255 / white_of(values.dtype))
    return hashlib.sha256(sample.round().astype("u1").tobytes()).hexdigest()[:16]


def write_json(path: Path, content: Any) -> None:
    write_text(path, json.dumps(_spell_out_infinity(content), indent=1, allow_nan=False))


def _spell_out_infinity(value: Any) -> Any:
    """JSON has no infinity, the PSNR of identical images. `float()` and JavaScript's `Number()` read "Infinity"."""
    if isinstance(value, dict):
        return {key: _spell_out_infinity(inner) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        return [_spell_out_infinity(inner) for inner in value]
    return json.dumps(value) if isinstance(value, float) and not isfinite(value) else value


def write_csv(path: Path, rows: Iterable[Sequence[Any]]) -> None:
    text = io.StringIO()
    csv.writer(text).writerows([_never_a_formula(cell) for cell in row] for row in rows)
    write_text(path, text.getvalue())


def _never_a_formula(cell: Any) -> Any:
    return f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@")) else cell


def write_text(path: Path, text: str) -> None:
    """UTF-8, with escapes for the bytes of file names that are not."""
    write_atomically(path, text.encode(errors="backslashreplace"))
