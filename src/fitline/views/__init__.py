"""Shows results: terminal text, JSON, plots and the report."""
