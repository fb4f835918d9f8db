"""What training and testing share: the process group, the log, datasets and the model in BasicSR's terms."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy
from pathlib import Path
from typing import Any

from basicsr.data import build_dataset

from unmurk.config.types import Dataset, Options, phase_of
from unmurk.discovery import describe
from unmurk.discovery.registry import MODELS
from unmurk.errors import UnmurkError
from unmurk.support.devices import cuda_works
from unmurk.training import distributed
from unmurk.training.logs import RunLog, run_log
from unmurk.training.model import RestorationModel
from unmurk.training.randomness import Stream, seed_generators
from unmurk.training.safeguards import Safeguards
from unmurk.training.stock import safeguarded

_ADVICE = {
    "DataLoader worker|shared memory": "A loader process failed. Enlarge /dev/shm, or lower num_worker_per_gpu.",
    "out of memory|can't allocate memory": "Out of memory. In training, lower batch_size_per_gpu and raise "
    "train.accumulate, or set train.activation_checkpointing. In scoring, lower val.max_pixels.",
}


def uses_gpu(options: Options) -> bool:
    return options.num_gpu != 0 and cuda_works()


@contextmanager
def session(options: Options, launcher: str | None) -> Iterator[RunLog]:
    """Join the job and take the logger. Failures that the user can mend leave as one message."""
    try:
        with distributed.joined(launcher, options.dist_params, uses_gpu(options)), run_log(distributed.rank()) as log:
            yield log
    except RuntimeError as error:
        for symptom, advice in _ADVICE.items():
            if re.search(symptom, str(error)):
                raise UnmurkError(f"{advice} ({str(error).strip().splitlines()[-1]})") from error
        raise
    except OSError as error:
        raise UnmurkError(str(error)) from error


def make_dataset(key: str, dataset: Dataset, options: Options) -> Any:
    opt = dataset.plain() | {"phase": phase_of(key), "scale": options.scale}
    for name, value in opt.items():
        if name.startswith("dataroot") and isinstance(value, str):
            opt[name] = str(Path(value).expanduser())
    if phase_of(key) != "train" or issubclass(MODELS.find(options.model_type), RestorationModel):
        opt["as_integers"] = True
    seed_generators(options.manual_seed, Stream.WEIGHTS)
    with _blamed_on(f"datasets.{key}"):
        built = build_dataset(opt)
    if not len(built):
        raise UnmurkError(f"datasets.{key} holds no images")
    vars(built).setdefault("opt", opt)
    return built


def basicsr_options(options: Options, folder: Path, is_train: bool) -> dict[str, Any]:
    """The options as BasicSR's own parser would hand them on."""
    opt: dict[str, Any] = options.plain()
    opt |= {
        "is_train": is_train,
        "num_gpu": int(uses_gpu(options)),
        "dist": distributed.is_active(),
        "rank": distributed.rank(),
        "world_size": distributed.world_size(),
    }
    opt["path"] |= {name: str(folder / name) for name in ("models", "training_states", "visualization")}
    opt["path"] |= {name: str(folder) for name in ("log", "experiments_root" if is_train else "results_root")}
    opt["val"].setdefault("save_img", not is_train)
    return opt


def make_model(opt: dict[str, Any]) -> Safeguards:
    if "network_g" not in opt:
        raise UnmurkError("The options lack network_g, as in `network_g: {type: FreANet, preset: dehaze}`")
    seed_generators(opt["manual_seed"], Stream.WEIGHTS)
    with _blamed_on(f"{opt['model_type']} with the net {opt['network_g']['type']}"):
        return safeguarded(opt["model_type"])(deepcopy(opt))


@contextmanager
def _blamed_on(what: str) -> Iterator[None]:
    """BasicSR's classes report bad options by failing assertions and look-ups."""
    try:
        yield
    except UnmurkError:
        raise
    except Exception as error:
        raise UnmurkError(f"Cannot build {what}: {describe(error)}") from error
