"""The one error that users are meant to read."""


class InputError(Exception):
    """Bad input. The message names the cause and, where there is one, the way out."""


def cause_of(error: Exception) -> str:
    """Words for a status, from any error."""
    return str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
