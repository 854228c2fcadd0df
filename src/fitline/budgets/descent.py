"""Online and batch descent."""

COPIED_BLOCK_VALUES = 32_768
"""A block of rows that has to be copied or shuffled stays in the cache."""

BLOCK_ROWS = 16_384
"""Rows in a block that needs no copy: enough to hide the call, and few enough for Ctrl-C."""

DENSE_COLUMNS = 32
"""Sparse rows of up to this many columns are made dense, which is quicker and centres them all."""

LEAST_ROWS_IN_A_ROUND, MOST_FIRST_PASSES = 2000, 30
"""A small table is judged after several passes, as one costs less than the judging."""

DRAWN_VALUES, MOST_DRAWS = 8_000_000, 4
"""A streamed table is shuffled in runs of 64 MB. Each run reads the file, so a pass has few."""

HISTORY_VALUES = 2_000_000
"""The weights kept in a history: 16 MB."""

NEWTON_COLUMNS = 1000
"""Most columns that Newton's step covers. Their products take 8 MB, and a review 0.1 s."""

NEWTON_SPARSE_COLUMNS = 300
"""Past this it covers only the mostly filled columns of a sparse matrix: a sampled row costs the
square of the columns covered, however few entries it has."""


def window_rows(columns: int) -> int:
    """Most rows between two updates of the columns' statistics. An update costs a few dense rows,
    but as much as a short sparse row for every few columns."""
    return max(1024, 4 * columns)


def rows_to_judge(columns: int) -> int:
    """Sampled rows at which independent columns no longer look collinear by chance."""
    return 3 * columns + 16


def rows_to_wait(columns: int) -> float:
    """Rows that are all sampled while some column adds nothing: at most about 10 ms of products."""
    return min(20_000, 1e8 / columns**2)


def sampling_stride(columns: int, rows: float) -> float:
    """Rows for each one sampled: its `columns²` products then add at most a tenth to their steps,
    and ever less in a long stream."""
    return 31 + 4 * columns + rows // 500


def review_growth(is_collinear: bool) -> float:
    """The sample's growth between two reviews. One that moves the weights should not lag far."""
    return 1.0625 if is_collinear else 1.5
