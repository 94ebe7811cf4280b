"""The `tidegate` that pip puts on the PATH. It gives its process to the package's command.

The command cannot be there itself, since it finds a wheel's libraries by a path from its own
folder. This module is outside the package, so that starting the command does not import that.
"""

import os
import signal
import sys


def main() -> None:
    # Python ignores these two, and the command and its children would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    command = os.path.join(os.path.dirname(__file__), "tidegate", "tidegate")
    try:
        os.execve(command, sys.argv, _first_environment())
    except OSError as error:
        sys.exit(f"tidegate: cannot run {command}: {error.strerror}")


def _first_environment() -> dict[bytes, bytes]:
    """The variables as the caller gave them. In the C locale, Python has since set LC_CTYPE."""
    try:
        with open("/proc/self/environ", "rb") as file:
            entries = [entry.partition(b"=") for entry in file.read().split(b"\0")]
    except OSError:
        return dict(os.environb)
    return {name: value for name, _, value in entries if name}
