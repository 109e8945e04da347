"""The one error that users are meant to read."""


class InputError(Exception):
    """Bad input. The message names the cause and, where there is one, the way out."""
