"""The comparison of models, and what would fool its reader."""
