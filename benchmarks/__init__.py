"""Times fitline beside the fastest tools a user could pick. Run `python -m benchmarks --help`."""
