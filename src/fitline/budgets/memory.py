"""How large the temporary arrays of the solvers and the searches may be. A value is 8 bytes."""

BLOCK_VALUES = 2**21
"""A temporary that each thread may hold: 16 MiB, which hides the cost of the calls around it."""
LARGE_BLOCK_VALUES = 10**7
"""A temporary of which there is only one, and for each of which some work is done again."""
PREDICTION_BLOCK_VALUES = 2**20
"""Rows are predicted in runs of this size, so that a few megabytes already use several threads."""
HUBER_BATCH_VALUES = 500_000
"""A batch is read several times in each step, so it should stay in the last-level cache."""
CANDIDATE_LIST_ENTRIES = 2**19
"""The neighbours listed for one batch of queries, which are sorted while still in that cache."""
CENTRED_BLOCK_VALUES = 2**18
"""Columns that are centred only to be measured and dropped, and so need not leave the cache."""
PATH_VALUES = 2**18
"""The coefficients of very many levels that are scored together, with some eight temporaries."""
WHITENED_BLOCK_VALUES = 2**16
"""Rows whose leverages are found together: their few temporaries fit the second-level cache."""
TRANSPOSED_BLOCK_VALUES = 2**15
"""Transposing strides through a block once for each column, so all of it must stay in the cache."""
TILE_ROWS = 512
"""Rows that are multiplied together: enough to spread the fixed costs, and few for the cache."""
TERM_BLOCK_ROWS = 8192
"""Rows whose terms are made and summed together, so that a few dozen terms stay in the cache."""
CORRELATED_COLUMNS = 500
"""Columns that are correlated with all the others at once: a wide table's matrix is never whole."""
GLM_BATCH_VALUES = 2**19
"""A reweighting step reads its batch three times, so it should stay in the last-level cache."""

DENSIFIED_VALUES = 2**28
"""The most that a sparse matrix may stand for where a table is needed: 2 GB as float64."""
