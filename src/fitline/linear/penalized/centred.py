"""Some centred columns, dense or sparse, and the products that the solvers take of them."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fitline.arrays import Floats
from fitline.linear.prediction import vectors_times
from fitline.linear.summary.columns import is_sparse
from fitline.linear.summary.moments import products_of


@dataclass(frozen=True)
class CentredColumns:
    """The columns `x − outer(roots, means)`. `x` is CSC, or dense with its means already out."""

    x: Any
    roots: Floats
    means: Floats

    @property
    def sparse(self) -> bool:
        return is_sparse(self.x)

    def times(self, coefficients: Floats) -> Floats:
        """Fitted values, a row for each row of coefficients."""
        fitted = vectors_times(coefficients, self.x.T)
        return fitted - np.multiply.outer(coefficients @ self.means, self.roots)

    def correlations(self, residuals: Floats) -> Floats:
        products = vectors_times(residuals, self.x)
        return products - np.multiply.outer(residuals @ self.roots, self.means)

    def squares(self) -> Floats:
        if not self.sparse:
            return np.asarray(np.einsum("ij,ij->j", self.x, self.x))
        whole = np.asarray(self.x.power(2).sum(axis=0)).ravel()
        squares = whole - self.means**2
        return np.where(squares > 1e-14 * whole, squares, 0)

    def gram(self) -> Floats:
        gram = products_of(self.x)
        if self.sparse:
            gram -= np.outer(self.means, self.means)
            np.fill_diagonal(gram, self.squares())
        return gram

    def row_products(self) -> Floats:
        products = products_of(self.x.T)
        if self.sparse:
            cross = self.x @ self.means - self.means @ self.means / 2 * self.roots
            products -= np.outer(cross, self.roots)
            products -= np.outer(self.roots, cross)
        return products
