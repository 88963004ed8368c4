"""pytest's plugin, with the fixture `warpstep_snapshot`."""

import re
import zlib
from pathlib import Path
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from ._run import Run

LONGEST_NAME = 100


class Snapshot:
    """Holds runs to the snapshots that are stored beside a test's file."""

    def __init__(self, file: Path, test: str, update: bool) -> None:
        self._file, self._test, self._update = file, test, update
        self._taken = 0

    def __call__(self, run: "Run", options: str = "") -> None:
        """Fail if the run's snapshot is new or differs. It then waits for `warpstep review`.

        `options` are those of `.snapshot`, such as `"block 0, values"`.
        """
        __tracebackhide__ = True
        self._taken += 1
        name = _file_name(self._test) + (f"-{self._taken}" if self._taken > 1 else "")
        if difference := run._job.test(self._file, name, options, self._update):
            pytest.fail(difference.replace("`--update`", "`--warpstep-update`"), pytrace=False)


def _file_name(test: str) -> str:
    """Where a name loses something, a digest of it keeps two tests apart."""
    name = re.sub(r"[^a-z0-9_]+", "-", test.lower()).strip("-")[:LONGEST_NAME]
    return name if name == test else f"{name}-{zlib.crc32(test.encode()):08x}"


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--warpstep-update", action="store_true", help="store warpstep's snapshots, with no review")


@pytest.fixture
def warpstep_snapshot(request: pytest.FixtureRequest) -> Snapshot:
    """`warpstep_snapshot(run)` holds a run to its stored snapshot."""
    test = request.node.nodeid.partition("::")[2]
    return Snapshot(request.path, test, request.config.getoption("--warpstep-update"))
