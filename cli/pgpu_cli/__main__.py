"""The process's entry point. It sets up SIGINT and the output streams before any slow import."""

import io
import os
import signal
import sys
from typing import TYPE_CHECKING, TextIO

if TYPE_CHECKING:
    from collections.abc import Buffer


class _DiscardingFile(io.FileIO):
    """A standard stream that is redirected to the null device after its first failed write."""

    ignored_error: type[OSError]

    def write(self, data: "Buffer") -> int:
        try:
            return super().write(data)
        except OSError as error:
            os.dup2(os.open(os.devnull, os.O_WRONLY), self.fileno())
            if not isinstance(error, self.ignored_error):
                raise
            return super().write(data)


def _reopen_stream(stream: TextIO | None, ignored_error: type[OSError]) -> TextIO:
    """Return a replacement for `stream`, which is None if the process started with it closed."""
    file = _DiscardingFile(stream.fileno() if stream else os.devnull, "w", closefd=not stream)
    file.ignored_error = ignored_error
    encoding = stream.encoding if stream else None
    return io.TextIOWrapper(
        io.BufferedWriter(file), encoding, "backslashreplace", line_buffering=True
    )


def main() -> None:
    """Run the command line. Lost progress output does not stop it, and Ctrl-C prints one line."""
    sys.stdout = _reopen_stream(sys.stdout, BrokenPipeError)
    sys.stderr = _reopen_stream(sys.stderr, OSError)
    is_interrupted = False

    def handle_interrupt(signal_number: int, frame: object) -> None:
        nonlocal is_interrupted
        is_interrupted = True
        raise KeyboardInterrupt

    signal.signal(signal.SIGINT, handle_interrupt)
    try:
        from pgpu_cli import app

        app.main()
    finally:
        if is_interrupted:  # An interrupted import can raise any exception.
            print("Stopped.", file=sys.stderr)
            os._exit(128 + signal.SIGINT)


if __name__ == "__main__":
    main()
