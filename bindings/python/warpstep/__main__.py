"""The `warpstep` command."""

import signal
import sys

from warpstep import _native


def main() -> int:
    """Run the command that the process was started with."""
    # The command sees to Ctrl-C itself, and Python would only hear of it afterwards.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    # Without `-P`, a student's `warpstep.py` in the current folder would be run.
    return _native.command([sys.executable, "-P", "-m", "warpstep"], sys.argv[1:])


if __name__ == "__main__":
    sys.exit(main())
