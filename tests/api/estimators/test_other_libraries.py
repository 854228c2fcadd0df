"""The classes in tools that are written for scikit-learn's own."""

import numpy as np
import onnxruntime
import pytest
import skops.io
from skl2onnx import to_onnx
from sklearn import linear_model
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import fitline

LINES = [
    *(fitline.LinearRegression(), fitline.Ridge(), fitline.RidgeCV(), fitline.HuberRegressor()),
    *(fitline.Lasso(0.01), fitline.LassoCV(), fitline.ElasticNet(0.01), fitline.ElasticNetCV()),
    *(fitline.SGDRegressor(), fitline.GradientDescentRegressor(), fitline.MeanRegressor()),
    *(fitline.PoissonRegressor(), fitline.GammaRegressor(), fitline.TweedieRegressor(power=0)),
]
OTHERS = [fitline.KNeighborsRegressor(), fitline.FitlineRegressor("ols")]

RANDOM = np.random.default_rng(0)
X = RANDOM.integers(-9, 10, (120, 3)).astype(float)
Y = np.exp(X @ [0.02, 0.04, -0.06] + RANDOM.normal(0, 0.1, 120))


def through_onnx(model, x):
    session = onnxruntime.InferenceSession(to_onnx(model, x[:1]).SerializeToString())
    return session.run(None, {"X": x})[0]


@pytest.mark.parametrize("model", LINES, ids=repr)
def test_onnx_predicts_as_the_model_does(model):
    model = clone(model).fit(X, Y)
    for dtype, tolerance in (np.float64, 1e-12), (np.float32, 1e-5), (np.int64, 1e-5):
        found = through_onnx(model, X.astype(dtype))
        np.testing.assert_allclose(found, model.predict(X)[:, None], rtol=0, atol=tolerance)


@pytest.mark.parametrize("model", [fitline.Ridge(), fitline.MeanRegressor()], ids=repr)
def test_onnx_takes_a_pipeline_with_several_targets(model):
    pipeline = make_pipeline(StandardScaler(), clone(model)).fit(X, np.column_stack([Y, -2 * Y]))
    np.testing.assert_allclose(through_onnx(pipeline, X), pipeline.predict(X))


@pytest.mark.parametrize("model", LINES + OTHERS, ids=repr)
def test_skops_which_mlflow_saves_with_need_trust_only_our_types(model):
    model = clone(model).fit(X, Y)
    expected, saved = model.predict(X), skops.io.dumps(model)
    unknown = skops.io.get_untrusted_types(data=saved)
    assert all(name.startswith("fitline.") for name in unknown)
    np.testing.assert_allclose(skops.io.loads(saved, trusted=unknown).predict(X), expected)


def test_ransac_finds_the_same_inliers_with_either_least_squares():
    y = np.where(np.arange(len(Y)) % 10, Y, 50)
    ours, theirs = (
        linear_model.RANSACRegressor(library.LinearRegression(), random_state=0).fit(X, y)
        for library in (fitline, linear_model)
    )
    np.testing.assert_array_equal(ours.inlier_mask_, theirs.inlier_mask_)
    np.testing.assert_allclose(ours.estimator_.coef_, theirs.estimator_.coef_)
