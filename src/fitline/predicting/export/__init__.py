"""A model written out as SQL, Python or a workbook, which then needs no fitline."""
