"""The model protocol, the registry, scoring, and a file for each kind of model."""
