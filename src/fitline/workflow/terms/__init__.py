"""The terms of a formula as users write and read them."""
