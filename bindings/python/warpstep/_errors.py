"""What is raised, and what is warned of."""

import inspect
import warnings
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ._run import Run


class Error(Exception):
    """The base of warpstep's errors. The message is the one that the command line prints."""


class InputError(Error, ValueError):
    """A source, a setting or an argument cannot be used."""


class KernelError(Error):
    """A kernel is at fault. No array has been changed."""

    run: "Run"
    """What happened up to the fault, with its `findings`. A notebook draws it."""

    def __init__(self, message: str, run: "Run") -> None:
        super().__init__(message)
        self.run = run

    def __reduce__(self) -> tuple[type[Error], tuple[str]]:
        # A run cannot leave its process, but the message can.
        return Error, (str(self),)


class KernelWarning(UserWarning):
    """Something is probably a mistake, and does not fail the launch."""


def warn(message: str) -> None:
    """The warning points at the user's line, however deep in the package this is called."""
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__package__") == __package__:
        frame, level = frame.f_back, level + 1
    warnings.warn(message.removeprefix("warning: "), KernelWarning, stacklevel=level)
