"""How much work makes another thread worth the time that it takes to hand it over."""

VALUES_FOR_A_THREAD = 400_000
"""In a pass that only copies or multiplies values, at about a nanosecond each."""
GATHERED_VALUES_FOR_A_THREAD = 2**17
"""In a pass that picks values from scattered places, which is several times slower."""
SUMMARY_WORK_FOR_A_THREAD = 4e6
"""In vector operations of a summary. Each thread also has sums of its own to clear and merge."""
ELIMINATION_WORK_FOR_THREADS = 10**7
"""Multiplications. The threads meet after every few pivots, so a small matrix is quicker on one."""
TREE_POINTS_FOR_A_THREAD = 10_000
"""Points to sort into a tree, or queries to place in one: each goes through every level."""
SEARCH_NANOSECONDS_FOR_A_THREAD = 150_000
"""A search's estimated time, which must be well above that of waking a thread."""

COLUMNS_FOR_THREADED_SPLITS = 60
"""With fewer, a split's penalised path is mostly Python, which holds the interpreter's lock."""
ROWS_FOR_THREADED_SPLITS = 2000
SPLITS_FOR_THREADS = 8
"""kNN takes its splits side by side only past both. Otherwise each search shares out its own."""

CHOLESKY_SIDE_FOR_BLAS_THREADS = 400
EIGEN_SIDE_FOR_BLAS_THREADS = 1000
WIDE_HUBER_ROWS_FOR_BLAS_THREADS = 500
"""BLAS's threads spin after each call and hold up ours, which only a large matrix repays."""
VALUES_FOR_LIMITING_BLAS = 5000
"""On fewer, BLAS starts no threads, and telling it not to would only cost time."""
FORMULA_WIDTH_FOR_BLAS_THREADS = 32
"""Up to here BLAS's threads have little to do, and spin on the cores that the passes need."""
