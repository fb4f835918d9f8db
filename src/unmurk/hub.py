"""Weights from a Hugging Face repository. They are fetched only for an address, never for a mistyped path."""

import re
from pathlib import Path

from unmurk.errors import UnmurkError

PACKED_NAME = "model.safetensors"
_START = re.compile(r"(hf:|https:/+huggingface\.co)/+")
_REST = re.compile(r"(?P<repository>[\w.-]+/[\w.-]+)(@(?P<revision>[^/]+))?(/(?P<file>.*))?")


def is_address(name: str) -> bool:
    return bool(_START.match(name))


def download(address: str) -> Path:
    """`hf://OWNER/NAME[@REVISION][/FILE]`. The Hugging Face cache keeps the file, and serves it offline."""
    from huggingface_hub import hf_hub_download

    parts = _REST.fullmatch(_START.sub("", address, 1))
    if not parts:
        raise UnmurkError(f"{address}: write hf://OWNER/NAME, perhaps followed by @REVISION and /FILE")
    file = parts["file"] or PACKED_NAME
    try:
        return Path(hf_hub_download(parts["repository"], file, revision=parts["revision"]))
    except Exception as error:  # the client's errors, and those of the libraries under it, share no base class
        reason = next((line for line in str(error).splitlines() if line), type(error).__name__)
        raise UnmurkError(f"Cannot fetch {file} from {parts['repository']} on Hugging Face: {reason}") from error
