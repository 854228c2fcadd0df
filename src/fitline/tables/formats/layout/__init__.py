"""Where the table lies among the rows of a text or sheet, and which rows are not data."""
