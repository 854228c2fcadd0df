import io
import json
import pickle
import zipfile

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from every_model import FOR_ANY_TABLE

import fitline

pytestmark = pytest.mark.filterwarnings("ignore::fitline.FitlineWarning")


@pytest.fixture(scope="module")
def table():
    random = np.random.default_rng(0)
    x, z, kind = random.uniform(1, 9, 120), random.normal(size=120), random.choice([*"abc"], 120)
    y = np.log(x) * (1 + (kind == "a")) + z + random.normal(0, 0.1, 120)
    return pd.DataFrame({"x": x, "z": np.where(z > 1.5, np.nan, z), "kind": kind, "y": y})


@pytest.fixture
def saved(table, tmp_path):
    fitline.fit(table, "y", models=["ols"], save=tmp_path / "model.fitline")
    return tmp_path / "model.fitline"


def rewritten(path, change):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    change(members)
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return path


@pytest.mark.parametrize("name", FOR_ANY_TABLE)
def test_every_model_predicts_and_shows_the_same_after_loading(name, table, tmp_path):
    features = ["x"] if name == "brute" else None
    model = fitline.fit(table, "y", models=[name], features=features).best
    model.save(tmp_path / "m")
    loaded = fitline.load(tmp_path / "m")
    reordered = table[table.columns[::-1]]
    assert np.array_equal(loaded.predict(reordered), model.predict(table))
    assert loaded.to_dict() == model.to_dict()
    assert repr(loaded) == repr(model)
    assert fitline.evaluate(loaded, table).metrics.mse == pytest.approx(model.training.mse)


def test_paths_and_tables_of_each_library_give_one_answer(table, tmp_path):
    table.to_csv(tmp_path / "t.csv", index=False)
    inputs = [table, pl.from_pandas(table), pa.Table.from_pandas(table), tmp_path / "t.csv"]
    first, *others = (fitline.fit(data, "y", models=["ols"]).best.coefficients for data in inputs)
    assert all(other == pytest.approx(first, rel=1e-12) for other in others)


def test_a_result_can_be_pickled(table):
    result = fitline.fit(table, "y")
    assert pickle.loads(pickle.dumps(result)).to_dict() == result.to_dict()


def test_saving_neighbours_says_that_rows_are_inside(table, tmp_path):
    with pytest.warns(fitline.FitlineWarning, match="contains its 120 training rows"):
        fitline.fit(table, "y", models=["knn"]).best.save(tmp_path / "m")


def test_a_file_cut_anywhere_is_refused(saved):
    whole = saved.read_bytes()
    for size in range(0, len(whole), len(whole) // 40):
        saved.write_bytes(whole[:size])
        with pytest.raises(fitline.FitlineError, match="cut short"):
            fitline.load(saved)


def test_a_changed_byte_never_changes_a_prediction(saved, table):
    whole, expected = saved.read_bytes(), fitline.load(saved).predict(table)
    refused = 0
    for place in np.random.default_rng(0).integers(len(whole), size=150):
        saved.write_bytes(whole[:place] + bytes([whole[place] ^ 0x55]) + whole[place + 1 :])
        try:
            assert np.array_equal(fitline.load(saved).predict(table), expected)
        except fitline.FitlineError:
            refused += 1
    assert refused > 75


def test_a_newer_format_asks_for_an_upgrade(saved):
    def bump(members):
        members["model.json"] = json.dumps(json.loads(members["model.json"]) | {"version": 99})

    with pytest.raises(fitline.FitlineError, match=r"newer fitline.*99"):
        fitline.load(rewritten(saved, bump))


def test_pickles_are_never_opened(saved, tmp_path):
    class Trap:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    def plant(members):
        np.save(content := io.BytesIO(), np.array([Trap()]), allow_pickle=True)
        members.update({name: content.getvalue() for name in members if name.endswith(".npy")})

    (tmp_path / "foreign").write_bytes(pickle.dumps(Trap()))
    for path in rewritten(saved, plant), tmp_path / "foreign":
        with pytest.raises(fitline.FitlineError, match="not a fitline model"):
            fitline.load(path)
    assert not (tmp_path / "ran").exists()


def test_a_failed_save_leaves_the_old_file(saved, monkeypatch):
    before, model = saved.read_bytes(), fitline.load(saved)

    def full_disk(*_, **__):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(np.lib.format, "write_array", full_disk)
    with pytest.raises(fitline.FitlineError, match="No space left"):
        model.save(saved)
    assert saved.read_bytes() == before
    assert list(saved.parent.iterdir()) == [saved]
