"""The keys of an option file. The reference page and the JSON schema are generated from these docstrings."""

from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, field_validator, model_validator

from unmurk.discovery.registry import DATASETS
from unmurk.inference import Mode


def _not_a_switch(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("should be a number, not true or false")
    return value


_NUMBER = BeforeValidator(_not_a_switch)
Count = Annotated[int, Field(ge=1), _NUMBER]
Natural = Annotated[int, Field(ge=0), _NUMBER]
Positive = Annotated[float, Field(gt=0), _NUMBER]
NonNegative = Annotated[float, Field(ge=0), _NUMBER]
Fraction = Annotated[float, Field(ge=0, lt=1), _NUMBER]


class Section(BaseModel):
    """Keys that are not declared are kept, for `checks` to judge: a plugin's class may read them."""

    model_config = ConfigDict(
        extra="allow", use_attribute_docstrings=True, coerce_numbers_to_str=True, allow_inf_nan=False
    )

    @model_validator(mode="before")
    @classmethod
    def _null_means_default(cls, values: Any) -> Any:
        if not isinstance(values, dict):
            return values
        return {key: value for key, value in values.items() if value is not None or key not in cls.model_fields}

    @property
    def undeclared(self) -> dict[str, Any]:
        return self.model_extra or {}

    def plain(self) -> dict[str, Any]:
        """As BasicSR takes them, and as a file that gives these options again."""
        return _plain(self)


class Part(Section):
    """A registered class and its arguments."""

    type: str
    """The registered name. The other keys are the class's arguments."""

    @property
    def arguments(self) -> dict[str, Any]:
        return {key: value for key, value in self.plain().items() if key != "type"}


class Dataset(Part):
    type: str = Field(default_factory=lambda: DATASETS.default)
    """The registered dataset, which adds keys of its own. The default reads pairs of images."""
    name: str | None = None
    """Its name in logs and results. The default is its key."""
    protocol: str | None = None
    """Replaces `val.protocol` for this set."""
    mode: Mode | None = None
    """Replaces `val.mode` for this set, and does not reach the weights."""
    batch_size_per_gpu: Count = 4
    """Samples in one forward pass of one process."""
    num_worker_per_gpu: Natural = 2
    """Processes that load training samples. It never changes the result."""
    dataset_enlarge_ratio: Count = 1
    """Passes over the set that count as one epoch."""


class Optimizer(Part):
    type: str = "Adam"
    """Any optimiser of `torch.optim`, [`Muon`](training.md#muon), or a plugin's. The other keys are its arguments."""
    lr: NonNegative = 1e-4
    """The learning rate at the end of the warm-up."""
    betas: tuple[Fraction, Fraction] | None = None
    """As in `torch.optim`."""


class Progressive(Section):
    iters: list[Count]
    """The length of each stage. The last goes on to the end."""
    gt_sizes: list[Count]
    """Each stage's crop, up to the training set's `gt_size`."""
    batch_sizes: list[Count]
    """Each stage's batch, up to the training set's `batch_size_per_gpu`."""

    @model_validator(mode="after")
    def _one_entry_a_stage(self) -> Self:
        if not 0 < len(self.iters) == len(self.gt_sizes) == len(self.batch_sizes):
            raise ValueError("iters, gt_sizes and batch_sizes need one entry for each stage")
        return self


class Mixup(Section):
    beta: Positive = 1.2
    """The share of the blend is drawn from Beta(beta, beta)."""
    probability: Annotated[float, Field(ge=0, le=1), _NUMBER] = 1
    """The share of the steps that blend."""


class Train(Section):
    total_iter: Count | None = None
    """The length of the run, in optimiser steps."""
    total_epochs: Positive | None = None
    """The length in epochs, in place of `total_iter`."""
    warmup_iter: Annotated[int, Field(ge=-1), _NUMBER] | None = None
    """Steps over which the learning rate rises linearly. 0 and -1 mean none."""
    warmup_epochs: NonNegative | None = None
    """The warm-up in epochs, in place of `warmup_iter`."""
    optim_g: Optimizer = Optimizer()
    """The optimiser."""
    param_groups: dict[str, dict[str, Any] | None] = {}
    """By a pattern of parameters' names, such as `encoder.*`: the optimiser's arguments that differ for them."""
    freeze: list[str] = []
    """Patterns of the parameters that keep their values."""
    progressive: Progressive | None = None
    """Stages with their own crop and batch sizes."""
    mixup: Mixup | None = None
    """Blend each sample with another of its batch (Zhang et al., 2018)."""
    scheduler: Part | None = None
    """The schedule of the learning rate, which is otherwise constant."""
    losses: dict[str, Part | None] = {}
    """Losses to sum, each under a name of your choice."""
    scale_weights: list[NonNegative] | None = None
    """For a net that returns a list of images: each one's weight in the losses, in that order. The default is 1."""
    frame_losses: dict[str, Part | None] = {}
    """For a net that sees two scales: losses on the small copy of the whole frame. `losses` score the crop."""
    match_exposure: bool = False
    """For such a net: score each crop as if its frame had the target's mean, so only `frame_losses` judge exposure."""
    pixel_opt: Part | None = None
    """BasicSR's key for one loss."""
    perceptual_opt: Part | None = None
    """BasicSR's key for a second loss."""
    grad_clip: Positive | None = None
    """Scale the gradient down to at most this norm."""
    ema_decay: Fraction = 0
    """Decay of a moving average of the weights, which is then what is validated and saved. 0 keeps none."""
    accumulate: Count = 1
    """Batches whose gradients are averaged into one step."""
    precision: Literal["float32", "bf16", "fp16"] = "float32"
    """Autocast for the net's training passes. Weights, losses and validation stay in float32."""
    tf32: bool = True
    """Let NVIDIA GPUs use TF32 for convolutions and matrix products."""
    compile: bool = False
    """Run the net's training passes through `torch.compile`."""
    activation_checkpointing: bool = False
    """Save memory by recomputing activations in the backward pass."""

    @field_validator("precision", mode="before")
    @classmethod
    def _other_spellings(cls, value: Any) -> Any:
        return {"fp32": "float32", "bfloat16": "bf16", "float16": "fp16"}.get(str(value), value)

    @model_validator(mode="after")
    def _one_unit(self) -> Self:
        for length in ("total", "warmup"):
            if getattr(self, f"{length}_iter") is not None and getattr(self, f"{length}_epochs") is not None:
                raise ValueError(f"give {length}_iter or {length}_epochs, not both")
        return self

    @property
    def all_losses(self) -> dict[str, Part]:
        named = {**self.losses, "pixel_opt": self.pixel_opt, "perceptual_opt": self.perceptual_opt}
        return {name: loss for name, loss in named.items() if loss}


class Validation(Section):
    val_freq: Count | None = None
    """Steps between validations. The default is `logger.save_checkpoint_freq`."""
    protocol: str = "rgb"
    """The convention by which images are scored."""
    mode: Mode = "auto"
    """The [mode](large-images.md) to score in, and to store in the weights. `auto` keeps that of the weights loaded."""
    window: Count | None = None
    """The side of the [modes' window](large-images.md), in place of 1.5 times the crop's. The weights store it."""
    size_multiple: Count | None = None
    """Pad images to a multiple of this, for a net that does not declare its own. The weights store it."""
    ensemble: bool = False
    """Score the mean over the eight flips and quarter turns."""
    metrics: dict[str, Part | None] = {}
    """Metrics by name, in place of the protocol's own. The first, on the first set, picks the best weights."""
    save_img: bool | None = None
    """Write the restored images. The default is no in training and yes in a test."""
    suffix: str | None = None
    """Added to the names of the images that a test writes."""
    max_pixels: Count | None = None
    """Larger images are restored in tiles. The default is the limit of `restore`, or with a `mode`, all that fits."""

    @property
    def stored_details(self) -> dict[str, int]:
        return {key: value for key in ("window", "size_multiple") if (value := getattr(self, key))}


class Paths(Section):
    pretrain_network_g: str | None = None
    """Weights to start from or to test: ours, or a BasicSR `.pth`."""
    param_key_g: str = "params_ema"
    """The entry of a `.pth` to read. Where there is no `params_ema`, `params` is read."""
    strict_load_g: bool = True
    """With false, tensors that are missing or of another shape keep their fresh values, and are listed."""
    resume_state: str | None = None
    """A training state to go on from, ours or BasicSR's."""


class WeightsAndBiases(Section):
    project: str | None = None
    """Mirror TensorBoard to this Weights & Biases project."""
    resume_id: str | None = None
    """The run there to continue."""


class Logger(Section):
    print_freq: Count = 100
    """Steps between log lines."""
    save_checkpoint_freq: Count = 5000
    """Steps between saves of the weights and the training state."""
    half_weights: bool = False
    """Write the weights in float16, at half the size. Training states keep float32."""
    keep_checkpoints: Annotated[int, Field(ge=2)] = 3
    """Training states to keep. Weights are never deleted."""
    use_tb_logger: bool = True
    """Write curves and pictures for TensorBoard to `tb_logger/<name>`."""
    wandb: WeightsAndBiases = WeightsAndBiases()
    """Needs the package `wandb`."""


class Distributed(Section):
    backend: Literal["nccl", "gloo"] = "nccl"
    """For tensors on GPUs. CPUs always use Gloo."""
    port: Count = 29500
    """The first machine's port under Slurm, unless `MASTER_PORT` is set."""
    timeout: Positive = 900
    """Seconds to wait for a silent rank before the job ends."""


class Options(Section):
    name: str
    """The run's folder under `experiments/` and `results/`. The default is the option file's name."""
    model_type: str = "RestorationModel"
    """The registered model. BasicSR's own, such as `SRModel`, work too."""
    manual_seed: Natural = 0
    """Decides the first weights, the order of the samples, their crops and dropout."""
    scale: Count = 1
    """How many times larger the output is than the input."""
    num_gpu: Natural | Literal["auto"] = "auto"
    """0 forces the CPU. Otherwise each process uses one GPU if there is any."""
    plugins: list[str] = []
    """Python files or folders to import first, relative to the option file."""
    datasets: dict[str, Dataset | None] = {}
    """Sets under the keys `train`, `val`, `val_<anything>`, `test` and `test_<anything>`."""
    network_g: Part | None = None
    """The architecture and its arguments."""
    path: Paths = Paths()
    """Files to start from."""
    train: Train = Train()
    """What is optimised, how, and for how long."""
    val: Validation = Validation()
    """Scoring, in validation and in tests."""
    logger: Logger = Logger()
    """Logs and checkpoints."""
    dist_params: Distributed = Distributed()
    """Runs on several processes."""
    find_unused_parameters: bool = False
    """Under DDP, allow parameters that get no gradient."""

    @field_validator("plugins", mode="before")
    @classmethod
    def _one_or_many(cls, value: Any) -> Any:
        return [value] if isinstance(value, str) else value

    @model_validator(mode="after")
    def _name_the_sets(self) -> Self:
        for key, dataset in self.datasets.items():
            if dataset and dataset.name is None:
                dataset.name = key
        return self

    def sets_of(self, phase: str) -> dict[str, Dataset]:
        """The datasets of `train`, `val` or `test`, by key."""
        return {key: dataset for key, dataset in self.datasets.items() if dataset and phase_of(key) == phase}


def phase_of(key: str) -> str:
    return key.split("_")[0]


def _plain(value: Any) -> Any:
    """Unset keys and dropped entries are left out. A null that is a class's argument stays."""
    if isinstance(value, Section):
        return _plain({key: getattr(value, key) for key in type(value).model_fields}) | value.undeclared
    if isinstance(value, dict):
        return {key: _plain(entry) for key, entry in value.items() if entry is not None}
    return list(value) if isinstance(value, tuple) else value
