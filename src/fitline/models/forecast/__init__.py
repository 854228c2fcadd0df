"""Models for a timeline: the last value, the last season, and the forecast."""
