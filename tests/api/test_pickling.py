import pickle

import numpy as np
import polars as pl
import pytest

import fitline

pytestmark = pytest.mark.filterwarnings("ignore::fitline.FitlineWarning")


@pytest.fixture(scope="module")
def table():
    x, z, noise = np.random.default_rng(0).normal(size=(3, 400))
    return pl.DataFrame({"x": x, "z": z, "kind": ["a", "b"] * 200, "y": x**2 + z + noise})


@pytest.mark.parametrize("name", ["ols", "lasso", "huber", "terms", "knn", "learn"])
def test_a_pickle_holds_no_more_than_the_model_file_and_answers_alike(name, table, tmp_path):
    table.write_csv(path := tmp_path / "private.csv")
    if name == "learn":
        model = fitline.learn(path, "y").model
    else:
        model = fitline.fit(path, "y", models=name).best
    pickled = pickle.dumps(model)
    model.save(tmp_path / "m.fitline")
    saved = (tmp_path / "m.fitline").read_bytes()
    assert saved in pickled
    assert len(pickled) < len(saved) + 100
    assert (table["z"].to_numpy()[7].tobytes() in pickled) <= (name == "knn")

    copy, rows = pickle.loads(pickled), table.head(20)
    assert copy.to_dict() == model.to_dict()
    np.testing.assert_allclose(copy.predict(rows, interval=0.9), model.predict(rows, interval=0.9))
    changes = [vars(fitline.whatif(one, rows, "x+=1").overall) for one in (copy, model)]
    assert changes[0] == pytest.approx(changes[1])
