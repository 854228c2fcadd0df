"""Rules for the package as a whole, checked on its source."""

import ast
import re
import tomllib
from collections import defaultdict
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

import grimp
import pytest
from packaging.requirements import Requirement

import fitline

PACKAGE = Path(fitline.__file__).parent


def test_a_class_name_has_one_meaning():
    homes = defaultdict(list)
    for path in PACKAGE.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.ClassDef):
                homes[node.name.lstrip("_")].append(path.relative_to(PACKAGE).as_posix())
    assert {name: paths for name, paths in homes.items() if len(paths) > 1} == {}


def test_no_modules_import_each_other_even_for_types_or_inside_functions():
    graph = grimp.build_graph("fitline", exclude_type_checking_imports=False, cache_dir=None)
    imports = {name: graph.find_modules_directly_imported_by(name) for name in graph.modules}
    assert len(imports) == len(list(PACKAGE.rglob("*.py"))), "A folder lacks its __init__.py."
    try:
        TopologicalSorter(imports).prepare()
    except CycleError as error:
        pytest.fail(" imports ".join(reversed(error.args[1])))


def test_polars_is_held_to_the_tested_minor_release():
    """Parquet is written through register_io_source, which a minor release may change."""
    root = Path(__file__).parents[1]
    project = tomllib.loads((root / "pyproject.toml").read_text("utf-8"))["project"]
    (allowed,) = (
        r.specifier for r in map(Requirement, project["dependencies"]) if r.name == "polars"
    )
    pinned = re.search(r"^polars==(\d+)\.(\d+)", (root / "constraints.txt").read_text(), re.M)
    major, minor = map(int, pinned.groups())
    assert [f"{major}.{minor + step}" in allowed for step in (-1, 0, 1)] == [False, True, False]
