"""HTML pages that need no network."""

from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from unmurk import __version__
from unmurk.evaluation.results import write_text
from unmurk.evaluation.tables import Bold


def write_page(path: Path, template: str, **content: Any) -> None:
    environment = Environment(loader=PackageLoader(__name__, "."), autoescape=True, undefined=StrictUndefined)
    environment.tests["bold"] = lambda cell: isinstance(cell, Bold)
    write_text(path, environment.get_template(template).render(version=__version__, **content))
