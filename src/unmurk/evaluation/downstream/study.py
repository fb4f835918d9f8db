"""Runs the detector and the segmenter on every version of a scene, against what they find in the clean one."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any

from torch import Tensor

from unmurk.errors import UnmurkError
from unmurk.evaluation.downstream.annotation import annotate
from unmurk.evaluation.downstream.matching import GROUPS, Detection, mask_iou, match, road_users
from unmurk.evaluation.folders import Outputs
from unmurk.images.arrays import Pixels, to_array

SIDES = ("degraded", "restored", "clean")


def read_scene(outputs: Outputs, index: int) -> dict[str, Pixels]:
    """The three versions of one image, as 8-bit RGB."""
    sides = outputs.sides(outputs.names[index])
    versions = {}
    for side, image in zip(SIDES, sides, strict=True):
        if image is None:
            raise UnmurkError(f"{outputs[index].path} has no {side} image")
        if image.shape != sides.restored.shape:
            sizes = [f"{each.shape[2]}×{each.shape[1]}" for each in (sides.restored, image)]
            raise UnmurkError(f"{outputs[index].path} is {sizes[0]}, but its {side} image is {sizes[1]}")
        versions[side] = to_array(image)
    return versions


@dataclass(frozen=True)
class Sighting:
    """How one reference object fared in one version of its image."""

    image: str
    side: str
    reference: Detection
    confidence: float
    """Zero for a miss."""

    mask_iou: float


@dataclass
class Study:
    detect: Callable[[Pixels], list[Detection]]
    segment: Callable[[Pixels, list[Detection]], list[Tensor]]
    sightings: list[Sighting] = field(default_factory=list)
    extra_detections: dict[str, int] = field(default_factory=lambda: dict.fromkeys(SIDES, 0))

    def add(self, name: str, versions: Mapping[str, Pixels]) -> dict[str, Pixels]:
        """Measure one scene, given as 8-bit RGB by side, and return its annotated pictures."""
        detections = {side: road_users(self.detect(versions[side])) for side in SIDES}
        references = detections["clean"]
        # Every side gets the same prompts, so that mask IoU measures the segmenter and not the detector.
        masks = {side: self.segment(versions[side], references) for side in SIDES}
        pictures = {}
        for side in SIDES:
            matches = match(references, detections[side])
            for reference, hit, mask, clean_mask in zip(references, matches, masks[side], masks["clean"], strict=True):
                confidence = hit.confidence if hit else 0.0
                self.sightings.append(Sighting(name, side, reference, confidence, mask_iou(mask, clean_mask)))
            found = [hit for hit in matches if hit]
            missed = [reference for reference, hit in zip(references, matches, strict=True) if not hit]
            extra = [detection for detection in detections[side] if detection not in found]
            self.extra_detections[side] += len(extra)
            pictures[side] = annotate(versions[side], found, missed, extra, masks[side])
        return pictures

    def summary(self, side: str) -> dict[str, Any]:
        """Means over the reference objects of each group. A group with no objects has no means."""
        summary: dict[str, Any] = {}
        for group in GROUPS:
            seen = [each for each in self.sightings if each.side == side and each.reference.group == group]
            columns = {
                "confidence": [each.confidence for each in seen],
                "recall": [float(each.confidence > 0) for each in seen],
                "mask_iou": [each.mask_iou for each in seen],
            }
            summary[group] = {"objects": len(seen)} | {key: fmean(x) if x else None for key, x in columns.items()}
        return summary | {"extra_detections": self.extra_detections[side]}
