"""Remainders and the date of Easter, from sums and floors, which every language does alike."""

from fitline.models.expression import Expression, Sum, Summand, call


def weighted(intercept: float, *terms: tuple[float, Expression]) -> Expression:
    return Sum(intercept, tuple(Summand("", *term) for term in terms))


def quotient(value: Expression, divisor: float) -> Expression:
    return call("floor", call("divide", value, divisor))


def remainder(value: Expression, divisor: float) -> Expression:
    """With the divisor's sign."""
    return weighted(0, (1, value), (-divisor, quotient(value, divisor)))


def easter(year: Expression) -> Expression:
    """Western Easter in days since 1970, by Gauss's rule as Lichtenberg (1997) wrote it."""
    century, golden = quotient(year, 100), remainder(year, 19)
    solar = quotient(weighted(3, (3, century)), 4)
    lunar = quotient(weighted(13, (8, century)), 25)
    after_equinox = remainder(weighted(15, (19, golden), (1, solar), (-1, lunar)), 30)
    correction = quotient(weighted(0, (1, after_equinox), (1, quotient(golden, 11))), 29)
    leap_days = (1, quotient(year, 4)), (-1, century), (1, quotient(year, 400))
    equinox = weighted(-719_448, (365, year), *leap_days)  # 21 March of the year 0, and onward.
    full_moon = weighted(0, (1, equinox), (1, after_equinox), (-1, correction))
    # The next Sunday; day 3 was one.
    return weighted(10, (7, quotient(weighted(-3, (1, full_moon)), 7)))
