"""The cell magic `%%sasm`."""

import shlex
from functools import partial
from typing import Any

from IPython.core.error import UsageError
from IPython.display import display

from . import _native
from ._errors import InputError, KernelError
from ._launch import Code
from ._module import Module
from ._run import Run


def register(shell: Any) -> None:
    def sasm(line: str, cell: str) -> Run | None:
        """`%%sasm [NAME] [FLAGS]`: assemble the cell, and run its launches if it has any.

        NAME becomes a variable that holds the module. FLAGS are the command line's, as in `--machine hopper`.
        """
        words = shlex.split(line)
        name = words.pop(0) if words and words[0].isidentifier() else None
        try:
            # The empty line stands for the magic's own, so that line numbers are the cell's.
            code = Code(name or "cell", partial(_assemble, "\n" + cell, words), {})
            if name:
                shell.user_ns[name] = Module(code)
            return code.run() if code.native.has_launches() or not name else None
        except InputError as error:
            raise UsageError(str(error).removeprefix("error: ")) from None
        except KernelError as error:
            display(error.run)
            raise

    shell.register_magic_function(sasm, "cell")


def _assemble(text: str, words: list[str], flags: tuple[str, ...]) -> _native.Module:
    return _native.Module.assemble("<cell>", text, [*words, *flags], [])
