"""The loops of the nearest-neighbour search."""
