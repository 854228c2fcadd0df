"""The comparison that `fitline fit` makes, in scikit-learn: same_job.py FILE MODEL...

Five outer folds, with scaling and tuning inside each, then a last fit on every row.
"""

import json
import sys

import numpy as np
import pandas as pd
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import LassoCV, LinearRegression, RidgeCV
from sklearn.model_selection import GridSearchCV, KFold, cross_val_predict
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

path, *names = sys.argv[1:]
table = pd.read_csv(path)
y = table.pop("y").to_numpy()
x = table.to_numpy()
neighbours = GridSearchCV(
    KNeighborsRegressor(), {"n_neighbors": range(1, 71)}, scoring="neg_mean_squared_error", cv=4
)
models = {
    "mean": DummyRegressor(),
    "ols": LinearRegression(),
    "ridge": make_pipeline(StandardScaler(), RidgeCV(np.logspace(-3, 6, 10))),
    "lasso": make_pipeline(StandardScaler(), LassoCV(cv=4)),
    "knn": make_pipeline(StandardScaler(), neighbours),
}
for name in names:
    errors = y - cross_val_predict(models[name], x, y, cv=KFold(5, shuffle=True, random_state=0))
    print(name, np.sqrt(np.mean(errors**2)), np.abs(errors).mean(), file=sys.stderr)
    models[name].fit(x, y)
print(json.dumps(models["ols"].coef_.tolist()))
