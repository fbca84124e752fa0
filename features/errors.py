"""The error for input that the user can put right."""


class InputError(ValueError):
    """A file or setting that cannot be used. The message is one or two sentences that name it and the cause."""
