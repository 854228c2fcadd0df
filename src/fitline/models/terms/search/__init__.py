"""The stepwise search for terms."""
