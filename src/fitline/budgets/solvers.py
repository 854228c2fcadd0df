"""The sizes at which one way to solve a problem gives way to another with the same answer."""

FREE_DOUBLE_DOUBLE_WORK = 500_000
"""Multiplications up to which an exact summary costs less than finding out if one is needed."""
WIDE_FROM_COLUMNS = 100
"""Up to here the products are small, so they are kept even when the rows are fewer."""
DIRECT_PREDICTION_VALUES = 2**15
"""Up to here one NumPy product is over before a kernel could be set up."""
DIRECT_CURVATURE_WORK = 1_000_000
"""Multiplications below which a summary costs Huber's steps more to set up than to run."""
FRAME_IN_PLACE_FROM_ROWS = 20_000
"""With fewer, taking a data frame apart costs more than a copy."""
LAPACK_FROM_COLUMNS = 64
"""From here LAPACK's blocked Cholesky factor is quicker than elimination in double-double."""

CODED_FROM_LEVELS = 51
"""A category with this many levels travels as codes. With fewer, dummies cost little."""
DENSE_LEVELS = 300
"""Up to this many coded levels in all, their square matrix is quick to make and factor. So the
exact solvers for ordinary columns take them, and least squares can test each level."""

SPARSE_OLS_ITERATES_FROM_COLUMNS = 700
SPARSE_RIDGE_ITERATES_FROM_SIDE = 1000
"""Factoring costs the cube of the side, and from here conjugate gradients are tried first."""
QUICKLY_FACTORED_SIDE = 2500
"""Up to here a matrix of products is made and factored in a second or so."""
LARGEST_FACTORED_SIDE = 10_000
"""Of the products that are factored when iterating fails: they take 800 MB."""
LARGEST_ACTIVE_SET = 6000
"""The lasso's exact method holds the products of this many columns; with more it only iterates."""

HUBER_FREE_CURVATURE_COLUMNS = 40
HUBER_FREE_CURVATURE_WORK = 5e6
"""Within either, the curvature costs little more than the slope, so every step has it."""
HUBER_BATCHED_COLUMNS = 100
"""Reading in batches takes the curvature at every step, which is too dear with more columns."""
HUBER_CURVATURE_SIDE = 3000
"""Past this, factoring the curvature even now and then is slower than doing without."""

GLM_ITERATES_FROM_COLUMNS = 200
"""Sparse columns. Each reweighting step factors again, while iterations go on from the last."""
GLM_KEPT_VALUES = 12_000_000
"""Up to here, 96 MB, a table's columns are kept between steps and not made again for each."""
GLM_FREE_STEP_VALUES = 1_000_000
"""Up to here a step takes a millisecond or two, so a fit goes past its tolerance to every digit."""

KNN_SCANNED_WORK = 32_000_000
"""Up to about 1,500 rows of 10 columns are scanned. That costs a fit at most 0.1 s, and spares the
first one 2.5 s of compiling."""
KNN_TREE_COLUMNS = 5
"""With more, a k-d tree rules out too few points to beat tiles."""
KNN_SCANS_PER_BUILD = 12
"""Building a tree or tiles costs about as much as scanning for this many queries."""
KNN_SETUP_NANOSECONDS = 25_000
"""What each call of a built search costs before it measures anything."""
KNN_SHORTCUTS_FROM_ROWS = 2000
"""On fewer, looking for repeated rows or coarse columns, or a cleverer sort, saves nothing."""
