"""What fitline raises and warns of."""


class FitlineError(ValueError):
    """Bad input or an impossible setting. The message names the cause and the way out.

    Examples
    --------
    >>> import fitline
    >>> try:
    ...     fitline.fit("sales.csv", "sales", holdout=20)
    ... except fitline.FitlineError as error:
    ...     print(error)
    --holdout must be between 0 and 1, such as 0.2, not 20.
    """


class FitlineWarning(UserWarning):
    """Something about the input that the user should know, such as a level never seen before.

    Examples
    --------
    To stop at any such notice:

    >>> import fitline, warnings
    >>> warnings.simplefilter("error", fitline.FitlineWarning)
    """
