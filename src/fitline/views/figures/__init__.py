"""Draws records on Matplotlib axes. `fitline.plots` is the public face."""
