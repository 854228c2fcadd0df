"""Standard errors for rows that are not independent, from the scores of any model."""
