"""PTX that a compiler has made of Python."""

import linecache
import re
import sys
from functools import lru_cache, partial

from . import _native
from ._launch import Code
from ._settings import Settings

ARCHITECTURE = (8, 0)


def compiled(name: str, ptx: str, compiler: str, settings: Settings) -> Code:
    """Its messages show the Python lines, other than those in the package `compiler`."""
    return Code(name, partial(_assemble, name, ptx, compiler), settings)


@lru_cache(maxsize=64)
def _assemble(name: str, ptx: str, compiler: str, flags: tuple[str, ...]) -> _native.Module:
    paths = re.findall(r'^\s*\.file\s+\d+\s+"(.*?)"', ptx, re.MULTILINE)
    own = [path for path in paths if not re.search(rf"-packages[/\\]+{compiler}", path)]
    # A notebook's cells are only in Python's cache of lines.
    origins = [(_title(path), "".join(linecache.getlines(path))) for path in own]
    for path in own:
        ptx = ptx.replace(f'"{path}"', f'"{_title(path)}"')
    return _native.Module.assemble(f"{name}.ptx", ptx, flags, [origin for origin in origins if origin[1]])


def _title(path: str) -> str:
    """A notebook's cell goes by its number, as in `In[3]`."""
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    kind, title = shell and shell.compile.format_code_name(path) or (None, path)
    return title if kind == "Cell" else path


def require(module: str, extra: str) -> None:
    """Raises an error that says what to install."""
    try:
        __import__(module)
    except ImportError as error:
        raise ImportError(f"`warpstep.{extra}` needs `pip install 'warpstep[{extra}]'`: {error}") from error
