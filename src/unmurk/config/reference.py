"""Generates the options reference and the JSON schema. In the checkout: `python -m unmurk.config.reference docs`."""

import inspect
import json
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from unmurk.config import types
from unmurk.config.checks import STOCK_KEYS
from unmurk.discovery.registry import ARCHITECTURES, DATASETS, LOSSES, Registry
from unmurk.optimization.schedule import CURVES

INTRODUCTION = """\
# Options

Every key of an option file. This page and [options.schema.json](options.schema.json) are generated from the types by
`python -m unmurk.config.reference docs`. For completion in an editor, start a file with
`# yaml-language-server: $schema=<path to options.schema.json>`.

## Files

| To | Write |
|---|---|
| Inherit | `_base_: FILE`, or a list in which later files win. A file is looked for beside this one, then among the packaged recipes. Mappings merge, and other values are replaced. |
| Drop an inherited entry | `contrast: null`. A key that has a default goes back to it. |
| Replace a mapping whole | `_delete_: true` inside it, as when its `type` changes. |
| Change the unit | `total_iter` drops an inherited `total_epochs`, and the reverse. So do `warmup_iter` and `warmup_epochs`, and `dataroot` and `dataroot_lq` with `dataroot_gt`. |
| Override on the command line | `--force_yml train:optim_g:lr=2e-4 train:losses:contrast=null`. Values are YAML, and new keys are allowed. |

Files are YAML of up to 1 MiB. `1e-4` is a number, and anchors, `<<:`, a BOM and CRLF work. Tags that build objects are
refused, as is a key given twice. Only `plugins` runs code. Paths are relative to the working directory, except those of
`_base_` and `plugins`.

An unknown key stops the command before anything is built, with its file, its path and the nearest valid key. The
arguments of architectures, losses and optimisers are checked against their signatures. A dataset or model that declares
no keys, as BasicSR's do not, may be given the keys that its source reads from `opt`, each in its own section.
"""  # noqa: E501

SECTIONS: dict[str, type[BaseModel]] = {
    "Top level": types.Options,
    "`datasets.<set>`": types.Dataset,
    "`path`": types.Paths,
    "`train`": types.Train,
    "`train.optim_g`": types.Optimizer,
    "`train.progressive`": types.Progressive,
    "`train.mixup`": types.Mixup,
    "`val`": types.Validation,
    "`logger`": types.Logger,
    "`logger.wandb`": types.WeightsAndBiases,
    "`dist_params`": types.Distributed,
}
_DELETE = {"type": "boolean", "description": "Inherit nothing here."}
_TYPE_NAMES = {"string": "text", "array": "list", "object": "mapping"}


def generate() -> dict[str, str]:
    """The content of each file, by name."""
    return {"options.md": "\n".join(_page()) + "\n", "options.schema.json": json.dumps(_schema(), indent=1) + "\n"}


def _page() -> Iterator[str]:
    yield INTRODUCTION.rstrip()
    ignored = ", ".join(f"`{key}`" for keys in STOCK_KEYS.values() for key in sorted(keys))
    yield f"\nThese keys of BasicSR are accepted and have no effect: {ignored}."
    datasets = {f"Keys of `{name}`": cls.Options for name, cls in _built_in(DATASETS).items()}
    for title, model in (SECTIONS | datasets).items():
        yield f"\n## {title}\n\n| Key | Type | Default | Meaning |\n|---|---|---|---|"
        for key, field in model.model_json_schema()["properties"].items():
            default = field.get("default")
            shown = "" if default in (None, []) or isinstance(default, dict) else f"`{_as_yaml(default)}`"
            yield f"| `{key}` | {_type_name(field)} | {shown} | {_one_line(field['description'])} |"

    yield "\n## `train.scheduler`\n\nLengths are in iterations. Those of torch, and plugins, work too."
    yield "\n| `type` | Arguments | Shape |\n|---|---|---|"
    for name, curve in CURVES.items():
        yield f"| `{name}` | {_arguments(curve)} | {_one_line(curve.__doc__ or '')} |"
    for title, registry in (("`network_g`", ARCHITECTURES), ("`train.losses.<name>`", LOSSES)):
        yield f"\n## {title}\n\nBasicSR's classes and plugins work too.\n\n| `type` | Arguments |\n|---|---|"
        for name, cls in _built_in(registry).items():
            yield f"| `{name}` | {_arguments(cls)} |"


def _built_in(registry: Registry) -> dict[str, Any]:
    sources = sorted(registry.sources().items())
    return {name: registry[name] for name, source in sources if not (source.is_basicsr or source.is_plugin)}


def _arguments(target: Any) -> str:
    return ", ".join(
        f"`{name}`" if parameter.default in (parameter.empty, None) else f"`{name}: {_as_yaml(parameter.default)}`"
        for name, parameter in inspect.signature(target).parameters.items()
        if name != "at" and parameter.kind is not parameter.VAR_KEYWORD
    )


def _as_yaml(value: Any) -> str:
    return json.dumps(value).replace('"', "")


def _type_name(field: Mapping[str, Any]) -> str:
    if "anyOf" in field:
        return " or ".join(dict.fromkeys(_type_name(each) for each in field["anyOf"] if each.get("type") != "null"))
    if "enum" in field or "const" in field:
        return ", ".join(f"`{value}`" for value in field.get("enum") or [field["const"]])
    return _TYPE_NAMES.get(field.get("type", "object")) or field["type"]


def _one_line(text: str) -> str:
    return " ".join(text.split()).replace("|", "\\|")


def _schema() -> dict[str, Any]:
    """Of one file, which may leave anything to its bases and may drop anything with null."""
    schema = types.Options.model_json_schema()
    definitions = schema["$defs"]
    definitions["Validation"]["properties"] |= {key: {} for key in sorted(STOCK_KEYS["val",])}
    for cls in _built_in(DATASETS).values():
        own = cls.Options.model_json_schema()
        definitions |= own.get("$defs", {})
        definitions["Dataset"]["properties"] = own["properties"] | definitions["Dataset"]["properties"]
    schema["properties"]["_base_"] = {"type": ["string", "array"], "description": "Files to inherit from."}
    schema["properties"]["plugins"]["type"] = ["string", "array"]
    for section in (schema, *definitions.values()):
        section.pop("required", None)
        if "properties" in section:
            section["properties"] = {key: _or_null(field) for key, field in section["properties"].items()}
            section["properties"]["_delete_"] = _DELETE
            section["additionalProperties"] = section["title"] in ("Part", "Dataset", "Member", "Optimizer")
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema}


def _or_null(field: dict[str, Any]) -> dict[str, Any]:
    notes = {key: field[key] for key in ("description", "default") if field.get(key) is not None}
    rule = {key: value for key, value in field.items() if key not in ("description", "default", "title")}
    if "additionalProperties" in rule:  # entries under names of the user's choice
        rule["properties"] = {"_delete_": _DELETE}
    choices = [choice for choice in rule.get("anyOf", [rule]) if choice != {"type": "null"}]
    return {**notes, "anyOf": [*choices, {"type": "null"}]}


if __name__ == "__main__":
    for file_name, content in generate().items():
        Path(sys.argv[1], file_name).write_text(content, encoding="utf-8")
