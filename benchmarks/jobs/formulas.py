"""Fixed effects with clustered standard errors."""

import numpy as np

import fitline
from benchmarks.job import Contest, Job


def two_effects(rows=1_000_000, people=50_000, places=200):
    """Ours is the whole of `fit`, which also scores a fold of new people and known ones."""
    import pandas as pd

    random = np.random.default_rng(0)
    person, place = random.integers(people, size=rows), random.integers(places, size=rows)
    effects = random.standard_normal(people)[person] + random.standard_normal(places)[place]
    x = random.standard_normal((rows, 5)) + effects[:, None] / 2
    y = x @ random.standard_normal(5) + effects + random.standard_normal(rows)
    table = pd.DataFrame(x).add_prefix("x").assign(person=person, place=place, y=y)
    formula = "y ~ x0 + x1 + x2 + x3 + x4 | person + place"

    # Given an effect's own name, pyfixest 0.60 may take another effect for the nested one.
    copied = table.assign(cluster=person)

    def ours():
        terms = fitline.fit(table, formula=formula, errors="cluster:person").best.summary().terms
        return terms.estimate, terms.robust_std_error

    def pyfixest():
        from pyfixest import feols

        fit = feols(formula, copied, vcov={"CRV1": "cluster"})
        return fit.coef(), fit.se()

    def same(found, expected):
        np.testing.assert_allclose(found, expected, rtol=1e-6)

    return Contest(ours=ours, peers={"pyfixest": pyfixest}, check=same)


JOBS = [Job("two absorbed effects 1M x 5, clustered", two_effects, target=3)]
