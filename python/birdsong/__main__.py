"""The `birdsong` command."""

import signal
import sys

from . import _birdsong


def main() -> int:
    """Run the command line, and return its exit status."""
    # Python's handler would only note Ctrl-C, for code that the command never returns to.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    return _birdsong.command(["birdsong", *sys.argv[1:]])


if __name__ == "__main__":
    sys.exit(main())
