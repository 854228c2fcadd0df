import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.inspection import partial_dependence, permutation_importance
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GridSearchCV, KFold, cross_val_predict, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder
from sklearn.utils.estimator_checks import parametrize_with_checks

import fitline
from fitline import FitlineError, FitlineRegressor, FitlineWarning

pytestmark = pytest.mark.filterwarnings("ignore::fitline.FitlineWarning")


@pytest.fixture(scope="module")
def houses():
    """A raw frame with text, dates, gaps and an identifier, and its target."""
    random, rows = np.random.default_rng(0), 200
    area, noise, other = random.normal(100, 20, rows), *random.normal(size=(2, rows))
    town = random.choice(["Ayr", "Bath", "Cork"], rows)
    frame = pd.DataFrame(
        {
            "id": random.permutation(rows),
            "area": np.where(np.arange(rows) % 25, area, np.nan),
            "town": town,
            "built": pd.Timestamp("2020-01-01") + pd.to_timedelta(random.integers(0, 9, rows), "D"),
            "other": other,
        },
        index=random.permutation(rows),
    )
    return frame, pd.Series(2 * area + 30 * (town == "Bath") + noise, frame.index, name="price")


@parametrize_with_checks([FitlineRegressor("ols"), FitlineRegressor(["mean", "ols", "ridge"])])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_by_default_it_is_the_whole_of_fit(houses):
    frame, y = houses
    result = fitline.fit(frame.assign(price=y), "price")
    with pytest.warns(FitlineWarning) as warned:
        model = FitlineRegressor().fit(frame, y)
    assert [str(warning.message) for warning in warned] == list(result.notices)
    assert list(model.result_.models) == list(result.models)
    assert model.model_.to_dict() == result.best.to_dict()
    np.testing.assert_array_equal(model.predict(frame), result.best.predict(frame))


def test_every_kind_of_table_gives_one_model(houses):
    frame, y = houses[0].drop(columns="id"), houses[1]
    forms = [frame, pl.from_pandas(frame), frame.to_numpy(), frame.set_axis(range(4), axis=1)]
    expected = FitlineRegressor("ols").fit(frame, y).predict(frame)
    for form, has_names in zip(forms, [True, True, False, False], strict=True):
        model = FitlineRegressor("ols").fit(form, y.tolist())
        assert hasattr(model, "feature_names_in_") == has_names
        np.testing.assert_allclose(model.predict(form), expected)
        np.testing.assert_allclose(model.predict(frame.to_numpy()), expected)


def test_columns_are_matched_by_name_and_an_array_has_them_all(houses):
    frame, y = houses
    model = FitlineRegressor("ols").fit(frame, y)
    expected = model.predict(frame)
    assert "id" not in model.model_.features and list(model.feature_names_in_) == list(frame)
    np.testing.assert_array_equal(model.predict(frame.iloc[:, :0:-1]), expected)
    np.testing.assert_allclose(model.predict(frame.to_numpy()), expected)
    np.testing.assert_allclose(model.predict(frame.iloc[3].to_dict()), expected[[3]])
    with pytest.raises(FitlineError, match="lacks the column 'town'"):
        model.predict(frame.drop(columns="town"))


def test_weights_and_folds_give_what_scikit_learn_gives():
    random = np.random.default_rng(1)
    x, weights = random.normal(size=(60, 3)), random.integers(0, 4, 60)
    y = x @ [1, 2, 3] + random.normal(size=60)
    y[:2] = -999  # No code for missing here.
    frame = pd.DataFrame(x, columns=["y", "sample_weight", "groups"])
    ours, theirs = (
        cross_val_predict(model, frame, y, params={"sample_weight": weights})
        for model in (FitlineRegressor("ols"), LinearRegression())
    )
    np.testing.assert_allclose(ours, theirs)


def test_groups_stay_in_one_fold_and_are_no_predictor(houses):
    model = FitlineRegressor("ols").fit(*houses, groups=np.arange(200) // 10)
    assert "keeping each groups together" in model.model_.to_dict()["validation"]
    assert "groups" not in model.model_.features
    with pytest.raises(FitlineError, match="Both group and groups"):
        FitlineRegressor(group="town").fit(*houses, groups=np.arange(200))


def test_options_reach_the_fit(houses):
    frame, y = houses
    model = FitlineRegressor(formula="price ~ area + town", options={"errors": "classical"})
    assert model.fit(frame, y).model_.features == ["area", "town"]
    with pytest.raises(NotFittedError):
        clone(model).predict(frame)
    with pytest.raises(FitlineError, match="also in options"):
        FitlineRegressor(seed=1, options={"seed": 2}).fit(frame, y)
    search = GridSearchCV(FitlineRegressor("ridge"), {"lambda_": [1e3, 1e-3]}, cv=2).fit(frame, y)
    assert search.best_estimator_.model_.settings["lambda"] == 1e-3


@pytest.mark.parametrize("library", [lambda frame: frame, pl.from_pandas], ids=["pandas", "polars"])
def test_in_a_cross_validated_pipeline(houses, library):
    frame, y = library(houses[0]), houses[1].to_numpy()
    pipeline = make_pipeline(FunctionTransformer(), FitlineRegressor(["mean", "ols"]))
    assert cross_val_score(pipeline, frame, y, cv=KFold(3)).min() > 0.9


def test_inspection_finds_the_true_effects(houses):
    frame, y = houses
    model = FitlineRegressor("ols").fit(frame, y)
    importance = permutation_importance(model, frame, y, n_repeats=2, random_state=0)
    assert list(frame.columns[np.argsort(-importance.importances_mean)[:2]]) == ["area", "town"]
    towns = partial_dependence(model, frame, ["town"], categorical_features=["town"])
    assert np.diff(towns["average"][0]) == pytest.approx([30, -30], abs=3)


def test_sparse_input_is_taken_up_to_a_limit(houses):
    towns, y = houses[0][["town"]], houses[1]
    pipeline = make_pipeline(OneHotEncoder(), FitlineRegressor("ols")).fit(towns, y)
    np.testing.assert_allclose(pipeline.predict(towns), y.groupby(towns["town"]).transform("mean"))
    with pytest.raises(FitlineError, match="makes sparse input dense"):
        FitlineRegressor().fit(sparse.eye(10**5, format="csr"), np.ones(10**5))


def test_a_pickle_holds_the_model_file_and_no_rows(houses, tmp_path):
    frame, y = houses
    model = FitlineRegressor(["ols", "knn"]).fit(frame, y)
    pickled = pickle.dumps(model)
    model.model_.save(tmp_path / "m.fitline")
    saved = (tmp_path / "m.fitline").read_bytes()
    assert saved in pickled and len(pickled) < len(saved) + 1000
    assert frame["other"].to_numpy()[7].tobytes() not in pickled
    np.testing.assert_array_equal(pickle.loads(pickled).predict(frame), model.predict(frame))
    assert model.result_.best is model.model_
