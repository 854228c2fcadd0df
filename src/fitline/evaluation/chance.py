"""How large a statistic can be by chance. Approximations do, and spare `fit` importing SciPy."""

import math
from statistics import NormalDist


def chi_squared_limit(freedom: int, chance: float) -> float:
    """Exceeded with this probability (Wilson and Hilferty, 1931)."""
    step = 2 / (9 * freedom)
    return freedom * (1 - step - NormalDist().inv_cdf(chance) * math.sqrt(step)) ** 3


def t_quantile(freedom: float, level: float) -> float:
    """Half the width of the central interval of Student's t. This one is exact."""
    from scipy.special import stdtrit

    return float(stdtrit(freedom, (1 + level) / 2))


def t_limit(freedom: float, chance: float) -> float:
    """Exceeded in size, on either side, with this probability (after Wallace, 1959)."""
    if freedom < 2:
        return math.inf
    normal = NormalDist().inv_cdf(chance / 2) * (8 * freedom + 3) / (8 * freedom + 1)
    return math.sqrt(freedom * math.expm1(normal**2 / freedom))
