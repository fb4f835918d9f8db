import json
from pathlib import Path

import pytest
from jsonschema import Draft202012Validator

from unmurk.config import plain_yaml
from unmurk.config.reference import generate

ROOT = Path(__file__).parents[2]


def test_the_reference_and_the_schema_are_current():
    for name, content in generate().items():
        stored = (ROOT / "docs" / name).read_text(encoding="utf-8")
        assert stored == content, "Run: python -m unmurk.config.reference docs"


@pytest.fixture(scope="module")
def schema():
    content = json.loads(generate()["options.schema.json"])
    Draft202012Validator.check_schema(content)
    return Draft202012Validator(content)


def test_the_schema_accepts_every_recipe(schema):
    recipes = [file for file in (ROOT / "options").rglob("*.yml") if file.parent.name != "studies"]
    assert recipes
    for recipe in recipes:
        schema.validate(plain_yaml.parse(recipe.read_bytes(), recipe.name))


@pytest.mark.parametrize("train", [{"ema_decy": 0.9}, {"total_iter": 0}, {"precision": "fp8"}, {"ema_decay": 1}])
def test_the_schema_rejects_slips(schema, train):
    assert not schema.is_valid({"train": train})
