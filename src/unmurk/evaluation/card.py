"""The card of a packed model: what it is, how to use it, and how it scored. It names no path on its maker's machine."""

import json
import shlex
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import yaml

from unmurk import __version__
from unmurk.errors import UnmurkError
from unmurk.evaluation.methods import Method
from unmurk.evaluation.results import Results, write_text
from unmurk.evaluation.summary import summarise
from unmurk.evaluation.tables import Table, escape_markdown
from unmurk.inference.ledger import digest_of
from unmurk.weights import Weights

FACTS = {"iteration": "Training steps", "seed": "Seed", "crop_size": "Crop size", "inference": "Mode"}


def scores_of(weights: Path) -> dict[str, Results]:
    """By test set: what `unmurk test` has written under `results/` for this very file."""
    digest, found = digest_of(weights), {}
    for file in sorted(Path("results").glob("*/*.json"), key=lambda file: file.stat().st_mtime):
        with suppress(UnmurkError):  # a study's files, or someone else's
            if ((results := Results.read_json(file)).weights or {}).get("sha256") == digest:
                found[file.stem] = results
    return found


def write_card(
    folder: Path, weights: Weights, parameters: int, scores: Mapping[str, Results], about: str, licence: str | None
) -> None:
    name = folder.resolve().name
    tags = {"library_name": "unmurk", "pipeline_tag": "image-to-image"} | ({"license": licence} if licence else {})
    facts = [
        ["Net", json.dumps(weights.network)],
        ["Parameters", f"{parameters:,}"],
        ["Packed by", f"unmurk {__version__}"],
    ]
    facts += [[label, str(weights.details[key])] for key, label in FACTS.items() if key in weights.details]
    parts = [
        f"---\n{yaml.safe_dump(tags)}---",
        f"# {escape_markdown(name)}",
        escape_markdown(about),
        f"    unmurk restore photos/ -o restored --model {shlex.quote(' '.join(name.splitlines()))}",
        Table(["Fact", "Value"], 2, [facts]).markdown(),
    ]
    for test_set, results in scores.items():
        parts += [f"## Scores on {escape_markdown(test_set)}", summarise([Method(name, [results])]).markdown()]
    write_text(folder / "README.md", "\n\n".join(part.rstrip() for part in parts if part) + "\n")
