"""The exceptions that users see. Each message is one line that names the cause and the remedy."""


class RpcaError(Exception):
    """Something failed while running, such as a full disk. The base of the other errors."""

    exit_code = 1


class UsageError(RpcaError):
    """An option or argument is wrong, whatever the data."""

    exit_code = 2


class InputError(RpcaError):
    """The frames, weights or model cannot be used."""

    exit_code = 3


class BusyError(RpcaError):
    """Another run holds the model."""

    exit_code = 75
