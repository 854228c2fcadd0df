"""The linear methods, on arrays and summaries."""
