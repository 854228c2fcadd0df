"""Looking into a comparison: checks, influence, effects, slopes, and what the report needs."""
