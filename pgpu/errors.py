"""Errors with a one-line message for the user: the cause and, if there is one, the remedy."""


class PgpuError(Exception):
    """An error that the user can correct. The command line prints it without a traceback."""


class ParameterError(PgpuError, ValueError):
    """An invalid argument. `parameter` is its Python name, which the CLI prints as an option."""

    def __init__(self, parameter: str, problem: str) -> None:
        super().__init__(parameter, problem)
        self.parameter, self.problem = parameter, problem

    def __str__(self) -> str:
        return f"{self.parameter} {self.problem}"


class DeviceError(PgpuError, RuntimeError):
    """The GPU is missing, unusable, or disagrees with the CPU."""


class PlacementError(PgpuError, RuntimeError):
    """Growth found no valid position for a node."""


class UndefinedError(PgpuError, ValueError):
    """The requested value is undefined for this network or data. The message gives the reason."""


class UserCodeError(PgpuError):
    """A user's model or measure raised an exception. `trace` is its traceback, as text."""

    def __init__(self, problem: str, trace: str = "") -> None:
        super().__init__(problem)
        self.trace = trace

    def __reduce__(self) -> tuple[type, tuple[str, str], dict[str, list[str]]]:
        # Pickling drops `__cause__`, so attach the traceback as a note for the receiving process.
        return type(self), (str(self), self.trace), {"__notes__": [self.trace.rstrip()]}
