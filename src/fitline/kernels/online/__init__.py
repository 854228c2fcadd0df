"""Online descent: one step for each row."""
