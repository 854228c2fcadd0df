"""What a formula does differently on a large table changes none of its estimates."""

from collections import Counter

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import fitline
from fitline.budgets import inference, reading, samples
from fitline.study.value_counts import value_counts
from fitline.tables.read import open_table

RANDOM = np.random.default_rng(0)
TABLE = pd.DataFrame({"firm": np.tile(np.arange(100), 30), "year": np.repeat(np.arange(30), 100)})
TABLE["x"] = RANDOM.standard_normal((30, 100)).cumsum(axis=0).ravel()
TABLE["y"] = TABLE["x"] + TABLE["firm"] % 7 + RANDOM.standard_normal((30, 100)).cumsum(0).ravel()


def errors_of(result):
    terms = result.best.summary().terms
    return [terms.estimate, terms.robust_std_error]


def test_one_fold_scores_many_rows_and_says_so(monkeypatch):
    options = {"formula": "y ~ x | firm", "split": "shuffled"}
    every = fitline.fit(TABLE, **options)
    monkeypatch.setattr(samples, "ONE_FOLD_ROWS", 3000)
    one = fitline.fit(TABLE, **options)
    assert "the first of 5 shuffled folds" in str(one)
    assert one.to_dict()["rows"]["scored"] == 600
    assert_allclose(errors_of(one), errors_of(every))
    assert one.best.held_out.rmse == pytest.approx(every.best.held_out.rmse, rel=0.1)
    assert fitline.fit(TABLE, folds=5, **options).to_dict()["rows"]["scored"] == 3000
    few_groups = fitline.fit(TABLE, formula="y ~ x", group="firm")
    assert few_groups.to_dict()["rows"]["scored"] == 3000


@pytest.mark.parametrize("errors", ["hac", "hac:3", "cluster:firm", "cluster:firm,year"])
def test_scores_sorted_in_a_file_give_the_same_errors(monkeypatch, errors):
    table = TABLE.assign(year=TABLE["year"] + 1990).sample(frac=1, random_state=0)
    options = {"formula": "y ~ x + I(x^2) | firm", "errors": errors}
    whole = errors_of(fitline.fit(table, **options))
    monkeypatch.setattr(reading, "BATCH_ROWS", 200)
    monkeypatch.setattr(inference, "FORMULA_BLOCK_VALUES", 1500)
    monkeypatch.setattr(inference, "KEY_TOTAL_VALUES", 200)
    assert_allclose(errors_of(fitline.fit(table, **options)), whole)


@pytest.mark.parametrize("values", [[-3, 7, 7, 0], [1, 1.5, 2, 2], [0, 5, 5, 10**12]])
def test_values_are_counted_in_rising_order(values):
    table = open_table(pd.DataFrame({"v": [*values, None], "w": range(5)}))
    expected = [(str(value), count) for value, count in sorted(Counter(values).items())]
    assert list(value_counts(table, "v").items()) == expected
    assert value_counts(table, "v", most=2) is None


@pytest.mark.parametrize("formula", ["y ~ x | firm + year", "y ~ x + I(x^2)"])
def test_a_streamed_holdout_gives_the_answers_of_one_in_memory(monkeypatch, formula):
    whole = fitline.fit(TABLE, formula=formula, holdout=0.2)
    monkeypatch.setattr(samples, "SAMPLE", samples.RowBudget(0, 500, 500))
    streamed = fitline.fit(TABLE, formula=formula, holdout=0.2)
    assert_allclose(errors_of(streamed), errors_of(whole))
    assert streamed.best.held_out.rmse == pytest.approx(whole.best.held_out.rmse)
