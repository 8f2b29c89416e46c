"""Failures that reach the user as one message and an exit status, without a traceback."""


class AutodalError(Exception):
    """The job cannot go on, for a reason that the message names."""

    exit_status = 1


class InputError(AutodalError):
    """A file or an option is wrong."""

    exit_status = 2


class Stopped(AutodalError):
    """The job ended early, and `autodal resume` continues it."""

    exit_status = 75
