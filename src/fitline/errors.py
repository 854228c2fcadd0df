"""The one error that stands for a mistake the user can mend."""


class FitlineError(ValueError):
    """Bad input or an impossible setting. The message names the cause and the way out."""
