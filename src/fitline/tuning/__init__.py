"""One model refitted over a grid of its parameter, or over resampled rows."""
