"""How many rows, values and threads each job may use, and why. None of them is a refusal."""
