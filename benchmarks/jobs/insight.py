"""Tuning curves, learning curves, checks, intervals and what-if, beside what a user would run."""

import numpy as np

import fitline
from benchmarks.job import Contest, Job, close, linear_data
from fitline.evaluation.folds import RowParts


def table_of(x, y):
    return {f"x{j}": column for j, column in enumerate(np.asfortranarray(x).T)} | {"y": y}


def folds(rows):
    """The same five that fitline deals."""
    from sklearn.model_selection import PredefinedSplit

    return PredefinedSplit(RowParts(rows, 5, None, 0).between(0, rows))


def pipeline(model, keyword):
    """The scikit-learn model on standardised columns, and the name of its parameter."""
    from sklearn.linear_model import Lasso, LinearRegression
    from sklearn.neighbors import KNeighborsRegressor
    from sklearn.pipeline import Pipeline
    from sklearn.preprocessing import PolynomialFeatures, StandardScaler

    last = {"knn": KNeighborsRegressor, "lasso": Lasso, "ols": LinearRegression}[model]()
    powers = [("powers", PolynomialFeatures(include_bias=False))] * (keyword == "degree")
    names = {"k": "model__n_neighbors", "lambda_": "model__alpha", "degree": "powers__degree"}
    return Pipeline([("scale", StandardScaler()), *powers, ("model", last)]), names[keyword]


def tuning_curve(rows, columns, model, keyword, values):
    """Ours also repeats the curve on other splits."""
    x, y = linear_data(rows, columns)
    table = table_of(x, y)

    def scikit_learn():
        from sklearn.model_selection import validation_curve

        estimator, name = pipeline(model, keyword)
        options = {"cv": folds(rows), "scoring": "neg_mean_squared_error"}
        curve = validation_curve(estimator, x, y, param_name=name, param_range=values, **options)
        return -curve[1].mean(axis=1)

    return Contest(
        ours=lambda: fitline.tune(table, "y", model, **{keyword: values}).held_out_mse,
        peers={"scikit-learn": scikit_learn},
        check=close(1e-3),
    )


def learning_curve(rows, columns):
    """Ours also decomposes the error at every k, and fits other models for its verdict."""
    x, y = linear_data(rows, columns)
    table = table_of(x, y)

    def scikit_learn():
        from sklearn.model_selection import learning_curve

        sizes = [0.1, 0.18, 0.3, 0.5, 0.75, 1.0]
        options = {"cv": folds(rows), "scoring": "neg_mean_squared_error"}
        curve = learning_curve(pipeline("knn", "k")[0], x, y, train_sizes=sizes, **options)
        return -curve[2].mean(axis=1)

    return Contest(
        ours=lambda: fitline.bias_variance(table, "y", "knn", k=5).learning.held_out_mse,
        peers={"scikit-learn": scikit_learn},
        check=close(0.08),
    )


def least_squares(x, y, **options):
    import statsmodels.api as sm

    return sm.OLS(y, sm.add_constant(x)).fit(**options)


def checks(rows, columns):
    """Each side fits and then looks for all five problems. The answer is the largest VIF."""
    x, y = linear_data(rows, columns, correlation=0.5)
    table = table_of(x, y)

    def statsmodels():
        from statsmodels.stats.diagnostic import het_breuschpagan, linear_reset
        from statsmodels.stats.outliers_influence import variance_inflation_factor

        fit = least_squares(x, y)
        design = fit.model.exog
        linear_reset(fit, use_f=True), het_breuschpagan(fit.resid, design)
        _ = fit.get_influence().cooks_distance
        return max(variance_inflation_factor(design, j + 1) for j in range(columns))

    return Contest(
        ours=lambda: fitline.fit(table, "y", models=["ols"]).checks[-1].size,
        peers={"statsmodels": statsmodels},
        check=close(0.05),
    )


def intervals(rows, columns):
    """A fit and then an interval for every row. The answer is their mean width."""
    x, y = linear_data(rows, columns)
    table = table_of(x, y)

    def ours():
        _, lower, upper = fitline.fit(table, "y", models=["ols"]).best.predict(table, interval=0.95)
        return np.mean(upper - lower)

    def statsmodels():
        return np.diff(least_squares(x, y).get_prediction().conf_int(obs=True)).mean()

    return Contest(ours, {"statsmodels": statsmodels}, close(0.05))


def what_if(rows, columns):
    """A fit and then the HC3 interval of a mean change."""
    x, y = linear_data(rows, columns)
    table = table_of(x, y)

    def ours():
        model = fitline.fit(table, "y", models=["ols"]).best
        change = fitline.whatif(model, table, "x0+=1").overall
        return change.lower, change.upper

    def statsmodels():
        fit = least_squares(x, y, cov_type="HC3", use_t=True)
        return fit.t_test(np.eye(columns + 1)[1]).conf_int()

    return Contest(ours, {"statsmodels": statsmodels})


_KS, _DEGREES = list(range(1, 71)), list(range(1, 9))
_PENALTIES = np.geomspace(1e-3, 1, 30).tolist()
_CONTESTS = {
    "tune k 200 x 3": lambda: tuning_curve(200, 3, "knn", "k", _KS),
    "tune k 3k x 6": lambda: tuning_curve(3_000, 6, "knn", "k", _KS),
    "tune lambda 30k x 30": lambda: tuning_curve(30_000, 30, "lasso", "lambda_", _PENALTIES),
    "tune degree 100k x 1": lambda: tuning_curve(100_000, 1, "ols", "degree", _DEGREES),
    "learning curve 20k x 6": lambda: learning_curve(20_000, 6),
    "checks 100k x 20": lambda: checks(100_000, 20),
    "intervals 500k x 20": lambda: intervals(500_000, 20),
    "whatif 500k x 20": lambda: what_if(500_000, 20),
}
JOBS = [Job(name, prepare, wide=True) for name, prepare in _CONTESTS.items()]
