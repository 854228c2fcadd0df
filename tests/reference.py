"""Finds the public reference tables, which live beside the project and not in it."""

import json
import os
from pathlib import Path

import pytest

DATA = Path(os.environ.get("FITLINE_DATA", Path(__file__).parents[2] / "shared" / "data"))


def data_file(name):
    """The path of a reference file. Without it the test is skipped, or in CI fails."""
    path = DATA / name
    if not path.exists():
        if os.environ.get("CI"):
            pytest.fail(f"the reference file {path} is missing")
        pytest.skip(f"the reference file {name} is not here")
    return path


def expected(folder):
    return json.loads(data_file(f"{folder}/expected.json").read_text(encoding="utf-8"))
