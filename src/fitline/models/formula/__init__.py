"""A regression that the user writes down, as in R: `log(wage) ~ educ + union * sex | person`.

`parsing` reads the text, and `matrix` makes its columns from a design's. Neither knows how they
will be fitted. `least_squares` is one way, and `fitted` is the model that any way gives.
"""
