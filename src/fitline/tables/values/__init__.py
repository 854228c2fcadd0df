"""What a cell means: numbers, dates, levels and names as people write them."""
