"""The one error that users are meant to read."""


class InputError(ValueError):
    """Bad input. The message is one line that names the file and the cause."""


class FatalError(InputError):
    """No one video is at fault, so a batch stops instead of blaming each in turn."""
