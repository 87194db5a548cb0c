"""The error that the command line shows without a traceback."""


class InputError(ValueError):
    """A file or an argument is wrong, and the message says which and what to do."""
