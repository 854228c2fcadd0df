"""What fitline raises and warns of."""


class FitlineError(ValueError):
    """Bad input or an impossible setting. The message names the cause and the way out."""


class FitlineWarning(UserWarning):
    """Something about the input that the user should know, such as a level never seen before."""
