"""The errors that users are meant to read."""


class InputError(ValueError):
    """Bad input. The message is one line that names the file and the cause."""


class FatalError(InputError):
    """No one video is at fault, so a batch stops instead of blaming each in turn."""


def reason_for(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename and error.strerror:
        return f"{error.filename}: {error.strerror}"
    return str(error) if isinstance(error, InputError | OSError) else repr(error)
