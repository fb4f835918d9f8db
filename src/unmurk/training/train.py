"""Training through BasicSR's `train_pipeline`.

Everything is built and checked first, so a run that cannot start disturbs no other. The pipeline then gets those
parts in place of the ones it would make, and runs its own loop.
"""

import sys
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import Any

import torch

from unmurk.architecture import traits_of
from unmurk.config import plain_yaml
from unmurk.config.types import Options
from unmurk.errors import UnmurkError
from unmurk.support.files import PARTIAL_PREFIX
from unmurk.support.progress import track
from unmurk.training import distributed
from unmurk.training.batches import Batches, Plan, SampleError, stream
from unmurk.training.changes import check_changes, fingerprint
from unmurk.training.checkpoints import Checkpoints
from unmurk.training.curriculum import Curriculum
from unmurk.training.folder import locked, record_start, set_aside
from unmurk.training.logs import RunLog, logger
from unmurk.training.model import RestorationModel
from unmurk.training.reporter import Reporter
from unmurk.training.session import basicsr_options, make_dataset, make_model, session
from unmurk.training.signals import Stopped, StopRequest
from unmurk.training.states import State, list_states, load_newest_state, load_state
from unmurk.training.supervisor import Supervisor
from unmurk.training.validation import Validator
from unmurk.weights import find_weights, load_weights


def train(options: Options, launcher: str | None, auto_resume: bool, accept_changes: bool) -> int:
    """Train in `experiments/<name>` under the working directory, and return the exit status."""
    dataset_options = options.datasets.get("train")
    if dataset_options is None:
        raise UnmurkError("The options lack datasets.train. To score weights, run `unmurk test`")
    if not (options.train.total_iter or options.train.total_epochs):
        raise UnmurkError("The options lack train.total_iter or train.total_epochs")
    folder = Path("experiments", options.name)
    torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = options.train.tf32

    with session(options, launcher) as log, ExitStack() as cleanup:
        dataset = make_dataset("train", dataset_options, options)
        validators = [Validator(make_dataset(*entry, options), options) for entry in options.sets_of("val").items()]
        batch_size = dataset_options.batch_size_per_gpu * _devices(options) * options.train.accumulate
        plan = Plan(len(dataset) * dataset_options.dataset_enlarge_ratio, batch_size)
        resolved = _in_iterations(options, plan)
        total, maths = resolved.train.total_iter or 0, fingerprint(resolved, len(dataset), batch_size)

        distributed.on_first(lambda: cleanup.enter_context(locked(folder)))
        state, in_place = distributed.on_first(lambda: _find_state(folder, auto_resume, options.path.resume_state))
        opt = basicsr_options(resolved, folder, is_train=True)
        opt["passes_a_step"] = batch_size // dataset_options.batch_size_per_gpu // distributed.world_size()
        if state:
            check_changes(state.get("fingerprint", maths), maths, accept_changes)
            start = state["iteration"]
            if start > total:
                raise UnmurkError(f"The run is at iteration {start:,}, which is past its length of {total:,}")
            plan = replace(plan, start_iteration=start, start_position=state.get("position", start * batch_size))
            opt["path"] = {key: value for key, value in opt["path"].items() if not key.startswith("pretrain_network")}
        model = make_model(opt)
        _ask_for_frames(dataset, model)
        crop_size = _crop_size(dataset, dataset_options.undeclared)
        checkpoints = Checkpoints(model, options, folder, crop_size, _mode(options, state))
        if state:
            _load(model, state.pop("model"))

        is_first = distributed.rank() == 0
        distributed.on_first(lambda: _open_folder(folder, options, log, in_place))
        tensorboard = _open_tensorboard(opt, plan.start_iteration, cleanup) if is_first else None
        history = state.get("history", {}) if state else {}
        reporter = Reporter(plan, total, history, folder / "curves.png" if is_first else None, tensorboard)
        stop = cleanup.enter_context(StopRequest())
        supervisor = Supervisor(resolved, folder, plan, maths, model, checkpoints, validators, reporter, stop)

        steps = range(plan.start_iteration + 1, total + 1)
        curriculum = Curriculum(options.train.progressive, options.train.mixup, dataset_options.batch_size_per_gpu)
        batches = Batches(dataset, plan, options.manual_seed, distributed.rank(), distributed.world_size(), curriculum)
        loader = stream(batches, steps, dataset_options.num_worker_per_gpu, pin_memory=model.device.type == "cuda")
        cleanup.enter_context(closing(loader))
        if is_first and sys.stderr.isatty():
            bar: Any = track(loader, options.name, len(steps))
            loader = cleanup.enter_context(closing(bar))
        logger.info(
            f"{len(dataset):,} training images, {batch_size} a step on {distributed.world_size()} process(es): "
            f"{total:,} iterations are {plan.epochs_after(total):.1f} epochs"
        )
        status = _run_pipeline(opt, supervisor, loader)
        reporter.draw()
        return status


def _run_pipeline(opt: dict[str, Any], supervisor: Supervisor, loader: Iterator[dict[str, Any]]) -> int:
    """The whole run is one pass over `loader`, so to BasicSR it is one epoch, and cannot end early."""
    plan, pipeline = supervisor.plan, import_module("basicsr.train")
    epoch = int(plan.epochs_after(plan.start_iteration))
    resumed = {"epoch": epoch, "iter": plan.start_iteration} if plan.start_iteration else None
    sampler = SimpleNamespace(set_epoch=lambda epoch: None)
    opt["datasets"]["train"].pop("prefetch_mode", None)
    parts = {
        "parse_options": (opt, SimpleNamespace(opt=None)),
        "load_resume_state": resumed,
        "get_env_info": f"Training in {supervisor.folder.resolve()}",
        "dict2str": f"Options:\n{plain_yaml.dump(supervisor.options.plain())}",
        "create_train_val_dataloader": (loader, sampler, supervisor.validators[:1], epoch, opt["train"]["total_iter"]),
        "build_model": supervisor,
        "MessageLogger": supervisor.reporter,
        **dict.fromkeys(["make_exp_dirs", "mkdir_and_rename", "copy_opt_file", "init_tb_loggers"]),
    }
    try:
        with _handing_over(pipeline, parts):
            pipeline.train_pipeline(str(Path.cwd()))
    except Stopped as stopped:
        return stopped.exit_status
    except SampleError:
        supervisor.rescue()
        raise
    return 0


@contextmanager
def _handing_over(pipeline: ModuleType, parts: dict[str, Any]) -> Iterator[None]:
    """Have the pipeline's functions of these names, which no registry reaches, return the finished parts."""
    own = {name: getattr(pipeline, name) for name in parts}
    vars(pipeline).update({name: lambda *_, _part=part, **__: _part for name, part in parts.items()})
    try:
        yield
    finally:
        vars(pipeline).update(own)


def _mode(options: Options, state: State | None) -> str | None:
    """The mode to store in the weights: that of the options, or else the one that the run started with."""
    if options.val.mode != "auto":
        return options.val.mode
    if state:
        return state.get("inference")
    start = options.path.pretrain_network_g
    return load_weights(find_weights(start)).details.get("inference") if start else None


def _ask_for_frames(dataset: Any, model: Any) -> None:
    """A net that judges whole frames in use must see them in training."""
    side = traits_of(model.scored_net).frame_side
    if side and not (isinstance(model, RestorationModel) and hasattr(dataset, "give_frames")):
        raise UnmurkError(
            "This net needs the frame around each crop. Train it with model_type: RestorationModel, "
            "on one of unmurk's datasets or another with the method `give_frames`"
        )
    if side and (model.settings.progressive or model.settings.mixup):
        raise UnmurkError("train.progressive and train.mixup would part a crop from its frame, which this net needs")
    if side:
        dataset.give_frames(side)


def _devices(options: Options) -> int:
    """How many devices' batches make one step. Like BasicSR, a lone process takes on all of `num_gpu`."""
    if distributed.is_active() or options.num_gpu == "auto" or options.num_gpu <= 1:
        return distributed.world_size()
    logger.warning(f"One process takes the batches of num_gpu: {options.num_gpu}. To spread them, start with torchrun")
    return options.num_gpu


def _in_iterations(options: Options, plan: Plan) -> Options:
    """A copy with lengths in epochs converted, and the validation's frequency filled in."""
    resolved = options.model_copy(deep=True)
    train = resolved.train
    train.total_iter = train.total_iter or max(1, plan.iterations_in(train.total_epochs or 0))
    train.warmup_iter = max(0, train.warmup_iter or plan.iterations_in(train.warmup_epochs or 0))
    train.total_epochs = train.warmup_epochs = None
    resolved.val.val_freq = options.val.val_freq or options.logger.save_checkpoint_freq
    if train.warmup_iter > train.total_iter:
        logger.warning(f"The run ends before its warm-up of {train.warmup_iter:,} iterations. Set train.warmup_iter")
    return resolved


def _find_state(folder: Path, auto_resume: bool, named: str | None) -> tuple[State | None, bool]:
    """The state to go on from, and whether the run stays in its folder.

    Going on from any but the folder's newest state would overwrite later ones, so that starts a new folder.
    """
    states = folder / "training_states"
    if auto_resume and (state := load_newest_state(states)):
        return state, True
    if named:
        path = Path(named).expanduser()
        return load_state(path), any(path.samefile(newest) for newest in list_states(states)[:1])
    if auto_resume:
        logger.warning(f"There is no state in {states.resolve()}, so training starts from the beginning")
    return None, False


def _load(model: Any, state: State) -> None:
    try:
        model.load_state_dict(state)
    except (RuntimeError, ValueError, KeyError) as error:
        raise UnmurkError(f"The training state does not fit these options: {str(error)[:500]}") from error


def _open_folder(folder: Path, options: Options, log: RunLog, in_place: bool) -> None:
    if in_place:
        for leftover in folder.rglob(f"{PARTIAL_PREFIX}*"):
            leftover.unlink()
    else:
        set_aside(folder)
        set_aside(Path("tb_logger", options.name))
    record_start(folder, options.plain())
    log.write_to(folder, f"train_{options.name}")


def _open_tensorboard(opt: dict[str, Any], start: int, cleanup: ExitStack) -> Any:
    if not opt["logger"]["use_tb_logger"]:
        return None
    from basicsr.utils import init_wandb_logger
    from torch.utils.tensorboard import SummaryWriter

    if opt["logger"]["wandb"].get("project"):
        try:
            init_wandb_logger(opt)
        except ImportError:  # other projects' files name their authors' project
            logger.warning("logger.wandb.project is set, but only TensorBoard gets the curves. Run: pip install wandb")
    # Purging hides what a killed run logged after its last state.
    return cleanup.enter_context(SummaryWriter(str(Path("tb_logger", opt["name"])), purge_step=start + 1))


def _crop_size(dataset: Any, given: dict[str, Any]) -> int | None:
    declared = getattr(dataset, "Options", None)
    return getattr(declared.model_validate(dataset.opt), "gt_size", None) if declared else given.get("gt_size")
