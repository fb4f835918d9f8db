"""The weights files in a run's `models` folder: numbered, latest and best."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from unmurk.architecture.building import spelled_out
from unmurk.config.types import Options
from unmurk.errors import UnmurkError
from unmurk.evaluation.results import Results
from unmurk.training.logs import logger
from unmurk.training.safeguards import Safeguards
from unmurk.training.stock import StockModel
from unmurk.weights import Weights, is_finite, load_weights, save_weights


def weights_file(run_folder: Path, label: int | str) -> Path:
    return run_folder / "models" / f"net_g_{label}.safetensors"


class Checkpoints:
    def __init__(
        self, model: Safeguards, options: Options, run_folder: Path, crop_size: int | None, mode: str | None
    ) -> None:
        self.model, self.run_folder = model, run_folder
        self.network = spelled_out(options.plain()["network_g"], model.scored_net)
        self.details: dict[str, Any] = {"crop_size": crop_size, "ema": "net_g_ema" in model.networks}
        optional = {"inference": mode, "seed": options.manual_seed, **options.val.stored_details}
        self.details |= {key: value for key, value in optional.items() if value is not None}
        self.half = options.logger.half_weights

    def save(self, iteration: int) -> None:
        for name, net in self.model.networks.items():
            if not all(map(is_finite, net.parameters())):
                raise UnmurkError(f"{name} has overflowed by iteration {iteration}, so it is not saved. Lower the lr")
        for label in (iteration, "latest"):
            self._write(label, iteration=iteration)
        if isinstance(self.model, StockModel):
            for number in (iteration, -1):
                self.model.save(0, number)

    def save_if_best(self, iteration: int, dataset: str, results: Results) -> None:
        """The score to beat is kept in the best file itself, so no kill can part the two."""
        metric = results.names[0]
        score, sign = results.mean()[metric], 1 if results.higher_is_better(metric) else -1
        contest = {"dataset": dataset, "images": len(results.images), "protocol": results.protocol, "metric": metric}
        contest |= {} if results.mode == "whole" else {"mode": results.mode}
        with suppress(UnmurkError, KeyError):  # no readable best yet
            best = load_weights(weights_file(self.run_folder, "best")).details
            if best["validation"] == contest and sign * score <= sign * best["score"]:
                logger.info(f"The best {metric} is still {best['score']:.4f}, at iteration {best['iteration']:,}")
                return
        self._write("best", iteration=iteration, validation=contest, score=score)

    def _write(self, label: int | str, **details: Any) -> None:
        tensors = self.model.scored_net.state_dict()
        if self.half:
            tensors = {name: one.half() if one.is_floating_point() else one for name, one in tensors.items()}
        save_weights(Weights(self.network, tensors, details | self.details), weights_file(self.run_folder, label))
