"""Training states on disk: `<iteration>.state`, one file with all that a run needs to go on.

A state is a `torch.save` of tensors and plain values, so it loads without running code. Its keys:

format_version  FORMAT_VERSION
iteration       steps taken
position        samples taken
fingerprint     the options that decide the result, as `changes.fingerprint` gives them
model           networks by attribute name, optimisers, and the guard's and the loss scaler's state
history         series name -> iteration -> value, for the curves
"""

import io
import re
import zipfile
from pathlib import Path
from typing import Any

import torch

from unmurk.errors import UnmurkError
from unmurk.support.files import write_atomically
from unmurk.training.logs import logger
from unmurk.training.pretrained import read_tensors

FORMAT_VERSION = 1

State = dict[str, Any]


class DamagedStateError(UnmurkError):
    pass


def save_tensors(content: Any, path: Path) -> None:
    buffer = io.BytesIO()
    torch.save(content, buffer)  # into memory, because torch's file writer garbles the reason for a failure
    write_atomically(path, buffer.getvalue())


def save_state(state: State, folder: Path, keep: int) -> None:
    """Write a state, and only then delete those before the last `keep`."""
    save_tensors({"format_version": FORMAT_VERSION, **state}, folder / f"{state['iteration']}.state")
    for old in list_states(folder)[keep:]:
        old.unlink()


def list_states(folder: Path) -> list[Path]:
    """Newest first."""
    states = (path for path in folder.glob("*.state") if re.fullmatch(r"[0-9]+", path.stem))
    return sorted(states, key=lambda path: -int(path.stem))


def load_newest_state(folder: Path) -> State | None:
    """The newest state that is whole. Damaged ones before it are renamed, so that they take no part in pruning."""
    damaged: list[Path] = []
    for path in list_states(folder):
        try:
            state = load_state(path)
        except DamagedStateError as error:
            logger.warning(f"{error}. Falling back to the state before it")
            damaged.append(path)
            continue
        for broken in damaged:
            broken.replace(broken.with_suffix(".damaged"))
        return state
    if damaged:
        raise UnmurkError(f"Every state in {folder} is damaged. To start afresh, leave out --auto_resume")
    return None


def load_state(path: Path) -> State:
    try:
        content = io.BytesIO(path.read_bytes())
    except OSError as error:
        raise UnmurkError(f"Cannot read the training state {path}: {error.strerror}") from error
    try:
        if zipfile.ZipFile(content).testzip():  # torch.load skips the checksums
            raise ValueError("a checksum fails")
        content.seek(0)
        state = torch.load(content, map_location="cpu", weights_only=True)
    except Exception as error:
        raise DamagedStateError(f"The training state {path} is damaged, or holds more than data") from error
    match state:
        case {"format_version": int(version)} if version > FORMAT_VERSION:
            raise UnmurkError(f"{path} has state format {version}. Upgrade unmurk to resume from it")
        case {"format_version": int(), "iteration": int(), "model": dict()}:
            return state
        case {"iter": int(), "optimizers": list()}:
            return _from_basicsr(state, path)
    raise DamagedStateError(f"{path} is not a training state")


def _from_basicsr(state: State, path: Path) -> State:
    """Stock BasicSR keeps the nets in the run's `models` folder, and no record of the data's position."""
    iteration = state["iter"]
    networks: dict[str, Any] = {}
    for file in (path.parent.parent / "models").glob(f"net_*_{iteration}.pth"):
        name = file.stem.removesuffix(f"_{iteration}")
        networks |= {name: read_tensors(file, "params"), f"{name}_ema": read_tensors(file, "params_ema")}
    if not networks:
        raise DamagedStateError(f"BasicSR's state {path} lacks its weights, models/net_g_{iteration}.pth")
    logger.info(f"{path} is stock BasicSR's: its weights and optimiser carry on, with a new order of samples")
    return {"iteration": iteration, "model": {"networks": networks, "optimizers": state["optimizers"]}}
