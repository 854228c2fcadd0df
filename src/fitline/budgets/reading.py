"""How much of a file is looked at, parsed at once and kept in memory while a table is read."""

BATCH_BYTES = 2**24
"""Large enough to hide the cost of a call of Polars, small enough that each thread can hold one."""
BATCH_ROWS = 2**17
"""A column of this many numbers takes 1 MiB, and so stays in the processor's cache."""
WIDE_BATCH_ROWS = 2048
"""Each batch costs its columns squared, so a wide table's may grow fourfold to have this many."""
JSON_BATCH_BYTES = 2**22
"""Lines of JSON become Python objects, which take about ten times their text."""
PIPE_READ_BYTES, PIPE_BATCH_BYTES = 2**16, 2**22
"""What a pipe holds; and the most that waits to be learned, which bounds the delay."""
MEMORY_BYTES = 2**27
"""A parsed table that is larger than this waits in a temporary file."""
SURVEY_BYTES = 2**25
"""Up to this size `learn` reads a file once ahead, which adds some tenths of a second at most."""
BLOCK_BYTES = 2**20
"""Bytes are copied and unpacked this many at a time: larger blocks are no faster."""
ROW_GROUP_BATCHES = 3
"""Parquet is cut between row groups, if they are shorter than so many batches: a page that two
batches share is unpacked twice."""
PARQUET_BATCHES = 2
"""Longer row groups are read in batches this much longer, since a page may fill a usual one."""
WHOLE_ROW_GROUP_BYTES = 2**27
"""Polars maps a whole row group of each column, so a larger file is read some columns at a time."""

HEAD_BYTES = 2**17
HEAD_LINES = 400
"""The start of a text, from which its layout is found: Python splits it in milliseconds."""
TYPED_ROWS = 100
"""The rows that say which columns Polars may parse as numbers. A wrong guess costs only time."""
TAIL_BYTES = 2**13
"""The end of a text, in which notes are looked for: some hundred lines."""
ROWS_ABOVE_A_NOTE = 300
"""A last line is compared with so many, which show what the columns hold."""
MEANS_ROWS = 2000
"""The longest sheet whose last row is checked for being the means of the others."""
SEEN_COLUMNS = 60
SEEN_ROWS = 12
"""The corner of a table whose cells are told apart one by one; more would tell nothing new."""

TOTALS_ROWS = 20_000
"""A table of up to this many rows is searched for totals whole, in a few milliseconds."""
TOTALS_END_ROWS = 1000
"""A longer one is searched only if so many of its first and last rows hint at totals."""
TOTALS_GROUP_ROWS = 2048
"""The longest run of rows that a subtotal is looked for under."""
TOTALS_COLUMNS = 12
TOTALS_LABELS = 6
"""The columns of numbers and of labels that are searched. A few already rule out an accident."""


def batch_rows(row_bytes: float) -> int:
    """The rows in a batch, given the bytes that each takes."""
    fitting = BATCH_BYTES / max(row_bytes, 1)
    return max(1, int(min(BATCH_ROWS, max(fitting, min(4 * fitting, WIDE_BATCH_ROWS)))))
