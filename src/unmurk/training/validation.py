"""Scoring a net on a set, in validation and in tests. Each image goes to exactly one rank."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import psutil
import torch
from torch import Tensor
from torch.nn import functional as F

from unmurk.architecture import traits_of
from unmurk.config.types import Options
from unmurk.errors import UnmurkError
from unmurk.evaluation.results import Results
from unmurk.images import to_array, write_image
from unmurk.inference.memory import memory_budget, room_in_cgroups
from unmurk.inference.restorer import Restorer
from unmurk.metrics.scoring import Scorer
from unmurk.support.progress import track
from unmurk.training import distributed
from unmurk.training.batches import SampleError, load_sample, to_device
from unmurk.training.logs import logger
from unmurk.training.randomness import Stream, seed_generators
from unmurk.training.safeguards import Safeguards

PREVIEWS, PREVIEW_SIDE = 3, 384


class Validator:
    def __init__(self, dataset: Any, options: Options) -> None:
        self.dataset, self.options = dataset, options
        self.name: str = dataset.opt["name"]
        protocol = dataset.opt.get("protocol") or options.val.protocol
        self.scorer = Scorer(protocol, options.val.plain()["metrics"] or None)
        Results.of(self.scorer, options.name)  # checks the metrics' names now, not at the first validation
        if load_sample(dataset, 0)["lq"].ndim != 3:
            raise UnmurkError(f"The set '{self.name}' does not hold single images, and only those can be scored")
        self.previews: dict[str, Tensor] = {}
        """Input, output and target side by side, for the first few images of the last pass."""

    def run(
        self,
        model: Safeguards,
        details: Mapping[str, Any],
        image_file: Callable[[str], Path] | None,
        give_up: Callable[[], bool] = lambda: False,
    ) -> Results | None:
        """Score `model` as `restore` would run weights with these `details`, and log the means.

        `image_file` says where an output is saved. The result is None if a rank gave up.
        """
        for buffer in model.scored_net.buffers():
            distributed.copy_from_first(buffer)  # rank 0's statistics are the ones that get saved
        results = Results.of(self.scorer, self.options.name, self.dataset.opt.get("benchmark"))
        mine = range(distributed.rank(), len(self.dataset), distributed.world_size())
        modes = []
        with model.evaluating():
            restorer = self._restorer(model, details)
            for index in track(mine, self.name) if distributed.rank() == 0 else mine:
                if give_up():
                    break
                seed_generators(0, Stream.VALIDATION, index)  # a synthetic set is the same in every pass and every run
                sample = load_sample(self.dataset, index)
                name = sample.get("name") or Path(sample.get("lq_path", str(index))).stem
                try:
                    modes.append(self._score(restorer, sample, name, results, image_file))
                except UnmurkError as error:
                    raise SampleError(f"Image {name} of the set '{self.name}': {error}") from error

        shares = distributed.gather((results.images, modes))
        if sum(len(images) for images, _ in shares) < len(self.dataset):
            return None
        results.images = [shares[i % len(shares)][0][i // len(shares)] for i in range(len(self.dataset))]
        modes = [mode for _, share in shares for mode in share]
        results.mode = ", ".join(sorted(set(modes)))
        if restorer.details.get("inference") != "tiled" and (tiled := sum(mode.startswith("tiled") for mode in modes)):
            note = f"{tiled} of the images had over {restorer.pixels_that_fit:,} pixels and were restored in tiles"
            results.description += f"; {note}"
            logger.warning(f"{self.name}: {note}. That changes their scores: see val.max_pixels")
        self._log(results)
        return results

    def _restorer(self, model: Safeguards, details: Mapping[str, Any]) -> Restorer:
        val, net = self.options.val, model.scored_net
        mode, max_pixels = self.dataset.opt.get("mode") or val.mode, val.max_pixels
        details = {**details, **val.stored_details}
        if mode != "auto":
            details = {**details, "inference": mode}
            max_pixels = max_pixels or _free_memory(model.device) // traits_of(net).bytes_per_pixel
        return Restorer(
            net, details, device=model.device, ensemble=val.ensemble, max_pixels=max_pixels, forward=model.restore
        )

    def _score(
        self,
        restorer: Restorer,
        sample: dict[str, Any],
        name: str,
        results: Results,
        image_file: Callable[[str], Path] | None,
    ) -> str:
        """Add one image to `results`, and return its mode."""
        protocol = self.scorer.protocol
        degraded = protocol.prepare(to_device(sample["lq"], restorer.device))
        clean = to_device(sample["gt"], restorer.device) if "gt" in sample else None
        # Some modes round along the way, so they get the file's own integers, as from `restore`.
        restored = restorer.unrounded(sample["lq"] if sample["lq"].shape == degraded.shape else degraded)
        results.add(
            name, self.scorer.score(restored, clean), sample.get("subset"), sample.get("gt_path"), sample.get("gt")
        )
        if image_file:
            depth = np.uint16 if sample["lq"].dtype == torch.uint16 else np.uint8
            write_image(image_file(name), to_array(restored, protocol.saved_dtype(np.dtype(depth))))
        if len(results.images) <= PREVIEWS:
            self.previews[name] = _side_by_side(degraded, restored, clean)
        return restorer.describe(*degraded.shape[1:])

    def _log(self, results: Results) -> None:
        for subset in (None, *results.subsets):
            means = ", ".join(f"{metric} {value:.4f}" for metric, value in results.mean(subset).items())
            where = f"{self.name}/{subset}" if subset else self.name
            logger.info(
                f"Scores on {where} ({len(results.select(subset))} images, mode {results.mode}, "
                f"protocol {results.protocol}): {means or 'none, for lack of clean images'}"
            )


def _free_memory(device: torch.device) -> int:
    """All that is safe, which is more than `restore` takes: papers score whole images, however large."""
    if device.type == "cuda":
        torch.cuda.empty_cache()
        return memory_budget(device)
    return int(0.7 * min([psutil.virtual_memory().available, *room_in_cgroups()])) // distributed.world_size()


def _side_by_side(degraded: Tensor, restored: Tensor, clean: Tensor | None) -> Tensor:
    shrink = min(1, PREVIEW_SIDE / max(restored.shape[1:]))
    size = [max(1, round(side * shrink)) for side in restored.shape[1:]]
    images = [image for image in (degraded, restored, clean) if image is not None]
    return torch.cat([F.interpolate(image[None], size, mode="area")[0] for image in images], 2).clamp(0, 1).cpu()
