"""Runs the tutorial. Run as a script, this file writes its outputs and pictures afresh."""

import re
import shutil
import tempfile
from contextlib import chdir, redirect_stdout
from io import StringIO
from pathlib import Path

import numpy as np
import pytest

PAGE = Path(__file__).parents[2] / "docs" / "tutorial.md"
EXAMPLE = re.compile(r"```python\n(?P<code>[^`]*)```(?:\n\n```text\n(?P<output>[^`]*)```)?")
NUMBER = re.compile(r"(?<![\w.])-?\d+(?:\.\d+)?(?:e[-+]\d+)?")


def run_examples(folder):
    names, outputs = {}, []
    with chdir(folder):
        for example in EXAMPLE.finditer(PAGE.read_text("utf-8")):
            with redirect_stdout(StringIO()) as printed:
                exec(example["code"], names)
            outputs.append(printed.getvalue())
    return names, outputs


@pytest.fixture(scope="module")
def tutorial(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tutorial")
    return folder, *run_examples(folder)


def test_every_block_prints_what_the_page_shows(tutorial):
    page = PAGE.read_text("utf-8")
    shown = [example["output"] or "" for example in EXAMPLE.finditer(page)]
    assert len(shown) == page.count("```python")
    assert tutorial[2] == shown


def test_every_number_in_the_prose_is_in_its_sections_code_or_output():
    for section in PAGE.read_text("utf-8").split("\n## ")[1:]:
        examples = "".join(example[0] for example in EXAMPLE.finditer(section))
        computed = {0, 1, *map(float, NUMBER.findall(examples))}
        prose = re.sub(r"`.*?`|\n    .*", "", EXAMPLE.sub("", section)).replace("−", "-")
        assert set(map(float, NUMBER.findall(prose))) <= computed, section.partition("\n")[0]


def test_the_pictures_are_those_that_the_code_makes(tutorial):
    linked = set(re.findall(r"\]\(images/(.*?)\)", PAGE.read_text("utf-8")))
    assert linked == {path.name for path in tutorial[0].glob("*.png")}
    assert all((PAGE.parent / "images" / name).stat().st_size < 80_000 for name in linked)


def test_the_claims_made_in_words(tutorial):
    names = tutorial[1]
    terms, found, models = names["terms"], names["found"], names["penalised"].models
    assert names["step"].history_.weights[1] == pytest.approx([35, 9.445590, 8.731610, 8.951730])
    assert terms.lower[2] < 0.18 < terms.upper[2]
    assert terms.lower[3] < 0 < terms.upper[3]
    assert names["runs"]["η = 0.5"].coef_ == pytest.approx(terms.estimate[1:], abs=1e-4)
    assert names["online"].coef_ == pytest.approx(terms.estimate[1:], abs=0.04)
    assert list(models) == ["lasso", "ridge", "ols"]
    assert found.variance == pytest.approx(1.5**2 / np.arange(1, 41), rel=0.15)
    assert names["result"].best.held_out.rmse == pytest.approx(1.5, rel=0.1)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        printed = iter(run_examples(scratch)[1])
        for picture in Path(scratch).glob("*.png"):
            shutil.copy(picture, PAGE.parent / "images")

    def refreshed(example):
        output = next(printed)
        return f"```python\n{example['code']}```" + f"\n\n```text\n{output}```" * bool(output)

    PAGE.write_text(EXAMPLE.sub(refreshed, PAGE.read_text("utf-8")), "utf-8")
