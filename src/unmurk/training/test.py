"""`unmurk test`: scoring weights on the test sets of an option file."""

from collections.abc import Collection
from contextlib import ExitStack
from pathlib import Path

from unmurk.architecture.building import without_files
from unmurk.config import plain_yaml
from unmurk.config.layers import OPTIONS_FILE
from unmurk.config.types import Dataset, Options, Part, Validation
from unmurk.errors import UnmurkError
from unmurk.inference.ledger import digest_of
from unmurk.training import distributed
from unmurk.training.checkpoints import weights_file
from unmurk.training.folder import locked, record_start, set_aside
from unmurk.training.logs import RunLog, logger
from unmurk.training.safeguards import Safeguards
from unmurk.training.session import basicsr_options, make_dataset, make_model, session
from unmurk.training.validation import Validator
from unmurk.weights import FOREIGN_ARCHITECTURE, Weights, find_weights, load_weights


def test(options: Options, launcher: str | None, overridden: Collection[str] = ()) -> None:
    """Score the test sets, and write to `results/<name>` under the working directory.

    `overridden` holds the keys that the command line set.
    """
    folder = Path("results", options.name)
    with session(options, launcher) as log, ExitStack() as cleanup:
        sets = _sets_to_score(options)
        validators = [Validator(make_dataset(key, dataset, options), options) for key, dataset in sets.items()]
        weights = load_weights(choose_weights(options, overridden))
        options = _with_weights(options, weights)
        model = make_model(basicsr_options(options, folder, is_train=False))
        distributed.on_first(lambda: cleanup.enter_context(locked(folder)))
        distributed.on_first(lambda: _open_folder(folder, options, log))
        logger.info(f"Scoring the weights {weights.path}, and writing to {folder.resolve()}")
        for validator in validators:
            _score(validator, model, weights, folder, options.val)


def _sets_to_score(options: Options) -> dict[str, Dataset]:
    sets = options.sets_of("test") or options.sets_of("val")
    if not sets:
        raise UnmurkError("The options have nothing to score. Add datasets.test")
    if not options.sets_of("test"):
        logger.warning("The options have no datasets.test, so the validation sets are scored")
    return sets


def choose_weights(options: Options, overridden: Collection[str]) -> Path:
    """`path.pretrain_network_g`, unless the run of this name merely started from it. Then that run's own."""
    run, named = Path("experiments", options.name), options.path.pretrain_network_g
    best, latest = weights_file(run, "best"), weights_file(run, "latest")
    if not latest.exists():
        if named is None:
            raise UnmurkError(f"There is no {latest}. Train first, or add --force_yml path:pretrain_network_g=FILE")
        if options.datasets.get("train") and "path:pretrain_network_g" not in overridden:
            if "name" in overridden:
                raise UnmurkError(
                    f"There is no run {run}. Check the name. To score the weights that the recipe starts from, "
                    f"add --force_yml path:pretrain_network_g={named}"
                )
            logger.warning(f"There is no run {run}, so these are the scores of {named}")
        return find_weights(named)
    record = run / OPTIONS_FILE
    trained = Options.model_validate(plain_yaml.parse(record.read_bytes(), str(record)))
    if named not in (None, trained.path.pretrain_network_g):
        return find_weights(str(named))
    if named:
        logger.warning(f"The run in {run} started from {named}. To score that file, name it and another `name`")
    picked_on = [_roots(dataset) for dataset in trained.sets_of("val").values()][:1]
    if any(_roots(dataset) in picked_on for dataset in options.sets_of("test").values()):
        logger.warning("The run validated on a test set, which flatters its best weights. The latest are scored")
        return latest
    return best if best.exists() else latest


def _roots(dataset: Dataset) -> dict[str, Path]:
    return {key: Path(str(value)).resolve() for key, value in dataset.undeclared.items() if key.startswith("dataroot")}


def _with_weights(options: Options, weights: Weights) -> Options:
    """Our weights name their own architecture, which wins: the run may have overridden its option file's."""
    options, path = options.model_copy(deep=True), weights.path
    options.path.pretrain_network_g = str(path)
    if weights.network["type"] != FOREIGN_ARCHITECTURE:
        logger.info(f"{path} holds {weights.network}, from iteration {weights.details.get('iteration', 'unknown')}")
        options.network_g = Part.model_validate(without_files(weights.network))
    return options


def _open_folder(folder: Path, options: Options, log: RunLog) -> None:
    set_aside(folder)
    # This file's settings for training need not be the ones that made the weights.
    used = {key: value for key, value in options.plain().items() if key not in ("manual_seed", "train", "logger")}
    record_start(folder, used | {"datasets": {key: value for key, value in used["datasets"].items() if key != "train"}})
    log.write_to(folder, f"test_{options.name}")


def _score(validator: Validator, model: Safeguards, weights: Weights, folder: Path, val: Validation) -> None:
    def image_file(name: str) -> Path:
        return folder / "visualization" / validator.name / (f"{name}_{val.suffix}.png" if val.suffix else f"{name}.png")

    results = validator.run(model, weights.details, None if val.save_img is False else image_file)
    if results and distributed.rank() == 0:
        origin = {key: weights.details.get(key) for key in ("iteration", "seed")}
        results.weights = {"file": str(weights.path), "sha256": digest_of(Path(str(weights.path))), **origin}
        results.write_json(folder / f"{validator.name}.json")
        results.write_csv(folder / f"{validator.name}.csv")
