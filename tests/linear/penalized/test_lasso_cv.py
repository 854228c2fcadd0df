import numpy as np
import pytest
import sklearn
from numpy.testing import assert_allclose
from optimality import assert_optimal, correlated, word_counts
from sklearn import linear_model, model_selection
from sklearn.pipeline import make_pipeline

from fitline import ElasticNetCV, FitlineError, Lasso, LassoCV

CONVERGED = {"tol": 1e-14, "max_iter": 10**6}
SPLITTERS = [
    5,
    model_selection.KFold(4, shuffle=True, random_state=3),
    model_selection.ShuffleSplit(3, test_size=0.3, random_state=0),
    model_selection.TimeSeriesSplit(3),
    model_selection.RepeatedKFold(n_splits=2, n_repeats=2, random_state=0),
    model_selection.PredefinedSplit(np.arange(43) % 3),
    model_selection.PredefinedSplit(np.arange(43) % 3 - 1),
    [(np.arange(60) % 30, np.arange(30, 43))],
]


def assert_same(ours, theirs):
    for name in "alphas_", "mse_path_", "alpha_", "coef_", "intercept_":
        assert np.shape(getattr(ours, name)) == np.shape(getattr(theirs, name))
        assert_allclose(getattr(ours, name), getattr(theirs, name), rtol=1e-6, atol=1e-8)


@pytest.mark.parametrize("columns", [6, 150])
@pytest.mark.parametrize("cv", SPLITTERS)
def test_cv_means_what_it_does_in_scikit_learn(cv, columns):
    x, y = correlated(43, columns, correlation=0.1)
    weights = np.random.default_rng(0).uniform(0.5, 2, 43)
    options = {"cv": cv, "alphas": 12, "eps": 0.05}
    theirs = linear_model.LassoCV(**options, **CONVERGED).fit(x, y, weights)
    assert_same(LassoCV(**options).fit(x, y, weights), theirs)


@pytest.mark.parametrize(
    "options",
    [
        {"l1_ratio": [0.1, 0.5, 1], "alphas": 9},
        {"l1_ratio": [0, 0.7], "alphas": [0.01, 1, 0.1]},
        {"alphas": 9, "positive": True, "fit_intercept": False, "n_jobs": 2},
    ],
)
@pytest.mark.filterwarnings("ignore:::sklearn")
def test_elastic_net_options_match_scikit_learn(options):
    x, y = correlated(60, 8)
    ours = ElasticNetCV(cv=3, **options).fit(x, y)
    theirs = linear_model.ElasticNetCV(cv=3, **options, tol=1e-13, max_iter=10**4).fit(x, y)
    assert_same(ours, theirs)
    assert ours.l1_ratio_ == theirs.l1_ratio_


def test_on_ordinary_data_the_default_range_is_scikit_learns():
    x, y = correlated(100, 20)
    assert_same(LassoCV(cv=5).fit(x, y), linear_model.LassoCV(cv=5, **CONVERGED).fit(x, y))


def test_groups_reach_the_splitter_also_by_routing():
    (x, y), groups, cv = correlated(60, 4), np.arange(60) // 7, model_selection.GroupKFold(3)
    expected = LassoCV(cv=list(cv.split(x, y, groups))).fit(x, y).mse_path_
    assert_allclose(LassoCV(cv=cv).fit(x, y, groups=groups).mse_path_, expected)
    with sklearn.config_context(enable_metadata_routing=True):
        routed = make_pipeline(LassoCV(cv=cv)).fit(x, y, groups=groups)
    assert_allclose(routed[0].mse_path_, expected)


def test_default_folds_are_shuffled_the_same_way_each_time():
    x = np.arange(100.0)[:, None]
    y = x[:, 0] ** 2
    first, second, in_order = (LassoCV(cv=cv).fit(x, y).mse_path_ for cv in (None, None, 5))
    assert (first == second).all()
    assert first.mean(axis=1).min() < in_order.mean(axis=1).min() / 2


def test_the_range_widens_while_the_best_is_at_its_edge():
    x, noise = correlated(100, 3, nonzero=0)
    y = x @ [1e4, 1, 0] + noise / 100
    assert_allclose(LassoCV().fit(x, y).coef_, [1e4, 1, 0], atol=0.01)
    assert (
        len(LassoCV(eps=1e-3).fit(x, y).alphas_)
        == len(LassoCV(alphas=100).fit(x, y).alphas_)
        == 100
    )


@pytest.mark.parametrize("model", [LassoCV(), ElasticNetCV(l1_ratio=[0.2, 0.9])])
@pytest.mark.parametrize("unit", [1e-6, 1, 1e9])
def test_the_range_reaches_columns_in_small_units(model, unit):
    random = np.random.default_rng(0)
    x = random.uniform([1e5, 0.01], [9e5, 0.08], (200, 2))
    y = unit * (10 + x @ [1e-5, 500] + random.normal(0, 0.1, 200))
    assert_allclose(model.fit(x, y).coef_ / unit, [1e-5, 500], rtol=0.01)
    assert model.mse_path_.shape[:-1] == model.alphas_.shape


def test_the_one_standard_error_rule():
    x, y = correlated(80, 30)
    least, simple = (LassoCV(one_standard_error=rule).fit(x, y) for rule in (False, True))
    mean, best = least.mse_path_.mean(axis=1), least.mse_path_.mean(axis=1).argmin()
    bound = mean[best] + least.mse_path_[best].std(ddof=1) / np.sqrt(5)
    assert simple.alpha_ == least.alphas_[mean <= bound].max() > least.alpha_
    assert_optimal(simple, x, y, simple.alpha_)


@pytest.mark.parametrize("data", [correlated(60, 2500), word_counts(300, 1500)])
def test_errors_along_a_screened_path_are_those_of_separate_fits(data):
    x, y = data
    model = LassoCV(cv=3, eps=0.01).fit(x, y)
    for at in 10, 55, 99:
        scores = model_selection.cross_val_score(
            Lasso(model.alphas_[at]), x, y, cv=3, scoring="neg_mean_squared_error"
        )
        assert_allclose(model.mse_path_[at], -scores, rtol=1e-7)


@pytest.mark.parametrize("columns", [2, 300])
def test_constant_input_gives_the_mean(columns):
    x, y = correlated(12, columns)
    for model in LassoCV().fit(x, 0 * y + 0.1), ElasticNetCV().fit(0 * x + 0.3, 0 * y + 0.1):
        assert not model.coef_.any()
        assert model.intercept_ == 0.1
    assert not LassoCV().fit(0 * x + 0.3, y).coef_.any()


def test_folds_without_weight_are_left_out():
    x, y = correlated(40, 3)
    model = LassoCV(cv=4).fit(x, y, np.arange(40) < 30)
    assert_same(model, LassoCV(cv=3).fit(x[:30], y[:30]))


@pytest.mark.parametrize(
    ("options", "given", "message"),
    [
        ({"cv": 11}, {}, "11 folds of n_samples=10"),
        ({"cv": 5}, {"groups": np.arange(10)}, "GroupKFold"),
        ({"cv": iter([])}, {}, "no splits"),
        ({"cv": 2}, {"sample_weight": np.arange(10) < 5}, "positive weight"),
        ({"alphas": [1, -1]}, {}, "not negative"),
        ({"l1_ratio": [0.5, 2]}, {}, "from 0 to 1"),
        ({"l1_ratio": 0}, {}, "RidgeCV"),
    ],
)
def test_impossible_settings_are_named(options, given, message):
    with pytest.raises(FitlineError, match=message):
        ElasticNetCV(**options).fit(*correlated(10, 2), **given)
