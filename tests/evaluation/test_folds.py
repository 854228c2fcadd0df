import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.model_selection import train_test_split

from fitline.evaluation import folds


def fold_sizes(plan, parts):
    return [int(np.isin(parts, split.test).sum()) for split in plan.splits]


@given(st.integers(2, 12), st.integers(0, 300), st.integers(0, 2**32 - 1))
def test_folds_are_balanced_and_hold_out_every_row_once(count, extra, seed):
    rows = max(count, 3) + extra
    plan = folds.fold_plan(count, rows)
    sizes = fold_sizes(plan, folds.RowParts(rows, plan.parts, None, seed).between(0, rows))
    assert len(sizes) == count
    assert sum(sizes) == rows
    assert max(sizes) - min(sizes) <= 1


@pytest.mark.parametrize(
    "plan",
    [folds.fold_plan(k, 100) for k in (2, 3, 5, 20)]
    + [folds.holdout_plan(), folds.time_plan(6, False), folds.time_plan(6, True)],
)
def test_tuning_never_touches_held_out_parts(plan):
    for split in plan.splits:
        inner = plan.inner(split.train)
        assert inner
        for part in inner:
            assert not set(part.train) & set(part.test)
            assert {*part.train, *part.test} <= set(split.train) - set(split.test)


@given(st.integers(10, 500), st.floats(0.05, 0.7), st.integers(0, 1000))
def test_holdout_is_scikit_learns(rows, share, seed):
    plan = folds.holdout_plan()
    parts = folds.RowParts(rows, plan.parts, share, seed).between(0, rows)
    _, test = train_test_split(np.arange(rows), test_size=share, random_state=seed)
    assert np.flatnonzero(np.isin(parts, plan.splits[0].test)).tolist() == sorted(test)


@pytest.mark.parametrize("holdout", [None, 0.3])
def test_large_tables_get_even_parts_whatever_the_batches(holdout):
    plan = folds.holdout_plan() if holdout else folds.fold_plan(5, 10**9)
    rule = folds.RowParts(10**9, plan.parts, holdout, 3)
    whole = rule.between(0, 200_000)
    assert np.array_equal(whole, np.concatenate([rule.between(0, 77), rule.between(77, 200_000)]))
    assert np.array(fold_sizes(plan, whole)) / 200_000 == pytest.approx(holdout or 0.2, abs=0.005)
    assert abs(np.corrcoef(whole[1:], whole[:-1])[0, 1]) < 0.01


@given(st.lists(st.integers(0, 30), min_size=8, max_size=200), st.integers(2, 6))
def test_time_splits_score_only_later_rows(times, count):
    times = np.array([*times, 31])
    starts = folds.period_starts(times, count, None)
    plan, parts = (
        folds.time_plan(len(starts) + 1, False),
        folds.time_parts(times * 1.0, starts, np.arange(len(times), dtype=float)),
    )
    assert plan.splits
    for split in plan.splits:
        assert times[np.isin(parts, split.train)].max() < times[np.isin(parts, split.test)].min()
