import json
import zipfile
from dataclasses import dataclass, field, make_dataclass, replace
from pathlib import Path
from types import SimpleNamespace
from typing import get_origin

import msgspec
import numpy as np
import pytest

import fitline
from fitline.arrays import Floats
from fitline.models import registry
from fitline.models.method import Fitted
from fitline.online.learner import Learning
from fitline.predicting import format
from fitline.predicting.archive import read_archive, write_archive
from fitline.predicting.jackknife import Jackknife
from fitline.predicting.model import Predictor, load_predictor, save_predictor

pytestmark = pytest.mark.filterwarnings("ignore::fitline.FitlineWarning")
RELEASED = Path(__file__).with_name("format_1")


def record_of(path):
    with zipfile.ZipFile(path) as archive:
        return json.loads(archive.read("model.json"))


def saved_classes():
    """The names of the fields of every dataclass that a file can hold, by the class's name."""
    found = {}

    def visit(node):
        if isinstance(node, msgspec.inspect.DataclassType):
            kind = get_origin(node.cls) or node.cls
            if kind.__name__ in found:
                return
            found[kind.__name__] = {field.name for field in node.fields}
        if isinstance(node, msgspec.Struct):
            node = msgspec.structs.astuple(node)
        for part in node if isinstance(node, tuple) else ():
            visit(part)

    methods = map(registry.method, registry.NAMES)
    models = [kind for each in methods for kind in (each.fitted, each.fitted_from_formula) if kind]
    visit(msgspec.inspect.multi_type_info([Predictor, Learning, *models]))
    return found


def test_every_released_key_is_read_into_a_field():
    """If this fails, see the top of predicting/format.py."""
    classes = saved_classes()
    unread = [
        f"{record}.{entry}"
        for record, entries in format.KEYS.items()
        for entry in entries.split()
        if entry.rpartition("=")[2] not in classes.get(record, ())
    ]
    assert not unread


def test_a_renamed_field_keeps_its_key_wherever_the_record_lies(monkeypatch, tmp_path):
    def outer(inner):
        kinds = {"one": inner | None, "many": tuple[inner, ...], "pair": tuple[int, inner]}
        return make_dataclass("Outer", [*kinds.items(), ("named", dict[str, inner])])

    def example(inner):
        return outer(inner)(inner(1), (inner(2),), (0, inner(3)), {"blind": inner(4)})

    before = make_dataclass("Inner", [("blind", int, field(default=0))])
    after = make_dataclass("Inner", [("leverage", int, field(default=0))])
    write_archive(tmp_path / "old", example(before))
    monkeypatch.setitem(format.KEYS, "Inner", "blind=leverage")
    write_archive(tmp_path / "new", expected := example(after))
    assert (tmp_path / "new").read_bytes() == (tmp_path / "old").read_bytes()
    with read_archive(tmp_path / "old") as archive:
        assert archive.read(archive.record, type(expected)) == expected


def test_a_new_field_has_its_default_in_an_old_file_and_stops_an_old_release(tmp_path):
    before = make_dataclass("Grown", [("size", int)])
    after = make_dataclass("Grown", [("size", int), ("link", str, field(default="identity"))])
    write_archive(tmp_path / "old", before(3))
    write_archive(tmp_path / "new", after(3, "log"))
    with read_archive(tmp_path / "old") as archive:
        assert archive.read(archive.record, after) == after(3, "identity")
    with read_archive(tmp_path / "new") as archive:
        assert archive.read(archive.record, after) == after(3, "log")
        with pytest.raises(fitline.FitlineError, match=r"newer fitline, with 'link'"):
            archive.read(archive.record, before)


@dataclass(frozen=True)
class Steps(Fitted):
    cuts: Floats
    heights: dict[int, float]

    def predict(self, x):
        return np.array([self.heights[step] for step in np.searchsorted(self.cuts, x[:, 0])])

    def settings(self, design):
        return {}


def test_a_model_from_elsewhere_is_saved_and_loaded(monkeypatch, tmp_path):
    line, steps = load_predictor(RELEASED / "ridge.fitline"), Steps(np.ones(1), {0: -1.0, 1: 5.0})
    monkeypatch.setattr(registry, "model_names", tuple)
    monkeypatch.setattr(registry, "method", {"steps": SimpleNamespace(fitted=Steps)}.get)
    card, refits = (
        replace(line.card, name="steps"),
        Jackknife((line.preparation,) * 2, (steps,) * 2),
    )
    save_predictor(replace(line, card=card, fitted=steps, jackknife=refits), tmp_path / "m")
    loaded, x = load_predictor(tmp_path / "m"), np.outer([0.0, 2], np.ones(len(line.design.names)))
    assert loaded.predict(x).tolist() == [-1, 5]
    assert loaded.jackknife.predict(x).tolist() == [[-1, 5], [-1, 5]]


def test_a_migration_can_change_an_array(monkeypatch):
    def doubled(record, array):
        line = record["fitted"]["line"]
        line["coefficients"] = 2 * array(line["coefficients"])

    before = fitline.load(RELEASED / "ridge.fitline").coefficients
    monkeypatch.setitem(format.MIGRATIONS, 1, [*format.MIGRATIONS[1], doubled])
    after = fitline.load(RELEASED / "ridge.fitline").coefficients
    assert after == {name: 2 * value for name, value in before.items()}


def test_a_checkpoint_is_written_as_format_2_and_names_no_folder(tmp_path):
    data = tmp_path / "private folder" / "table.csv"
    data.parent.mkdir()
    data.write_bytes((RELEASED / "messy/table.csv").read_bytes())
    (tmp_path / "old").write_bytes((RELEASED / "messy/learn_sgd.fitline").read_bytes())
    assert b"/data/" in (tmp_path / "old").read_bytes()
    for saved in tmp_path / "old", tmp_path / "new":
        fitline.learn(data, "y", save=saved)
        assert record_of(saved)["version"] == 2
        assert b"private" not in saved.read_bytes() and b"/data/" not in saved.read_bytes()
