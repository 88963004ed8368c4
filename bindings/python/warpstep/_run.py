"""What came of a run."""

import html
from collections.abc import Callable, Iterable
from functools import cache, partial

from . import _native
from ._arrays import Array
from ._errors import InputError
from ._records import Counters, Finding, Record, Row, Timing, flatten, parse

Choice = int | str | Iterable[int] | None
"""Of blocks, warps or lines: `3`, `range(4)` or `"0,4-7"`. `None` is all of them."""


class Launch:
    """One launch of a run."""

    kernel: str
    """Its name, as the launch gave it."""
    grid: tuple[int, int, int]
    """Blocks along x, y and z."""
    block: tuple[int, int, int]
    """The threads of a block along x, y and z."""
    counters: Counters
    """What its warps did."""

    def __init__(self, record: Record, again: Callable[[str], Record]) -> None:
        self.kernel, self.counters = record.kernel, record.counters
        self.grid, self.block = tuple(record.grid), tuple(record.block)
        self._lines, self._again = record.lines, again

    @property
    def lines(self) -> list[Row]:
        """A table of the counters of each line that ran. `origin` is the line that a compiler made it from."""
        rows = [flatten(line) for line in self._lines]
        unused = dict.fromkeys((key for row in rows for key in row), 0) | {"origin": None}
        return [unused | row for row in rows]

    @property
    def timing(self) -> Timing:
        """Its cycles on the machine of the setting `machine`, as `warpstep time` counts them."""
        return Timing(self._again("timing"))

    @property
    def branches(self) -> list[Row]:
        """A table of what each branch costs, as `warpstep run --branches` has it."""
        return list(self._again("divergence").branches)

    def __repr__(self) -> str:
        return f"<warpstep.Launch {self.kernel}[{self.grid}, {self.block}]>"


class Run:
    """A launch that has ended, or all the launches of a source. A notebook draws it.

    It keeps a copy of what it started with. Its timing, branches, trace, snapshot and page are made on demand, by
    running that again, and leave your arrays alone.
    """

    output: str
    """The text from `printf`."""
    findings: list[Finding]
    """What is wrong. They come with a `KernelError`, or else with a warning."""
    launches: list[Launch]
    """Those that started, in order."""
    buffers: dict[str, Array]
    """After `Module.run`: the source's buffers and variables. A `bf16` is given as its bits."""

    def __init__(self, title: str, job: _native.Job, told: tuple[str, str, list[str]]) -> None:
        json, self._summary, texts = told
        report = parse(json)
        self._title, self._job = title, job
        self.output, self.buffers = report.output, {}
        self.findings = _findings(report, texts)
        again = cache(partial(_run_again, job))
        self.launches = [Launch(it, partial(_part, again, at)) for at, it in enumerate(report.launches)]

    @property
    def counters(self) -> Counters:
        """See `Launch.counters`. This and the next three are for a run with one launch."""
        return self._only().counters

    @property
    def lines(self) -> list[Row]:
        """See `Launch.lines`."""
        return self._only().lines

    @property
    def timing(self) -> Timing:
        """See `Launch.timing`."""
        return self._only().timing

    @property
    def branches(self) -> list[Row]:
        """See `Launch.branches`."""
        return self._only().branches

    def check(self) -> list[Finding]:
        """What `warpstep check` finds, for a run that was made with `check=False`."""
        json, _, texts, _, _ = self._job.run("check")
        return _findings(parse(json), texts)

    def trace(
        self,
        *,
        values: bool = False,
        addresses: bool = False,
        block: Choice = None,
        warp: Choice = None,
        line: Choice = None,
    ) -> str:
        """Every instruction that a warp issues, with its lanes, as `warpstep trace` prints it."""
        return self._job.trace([values, addresses, False], [_list(block), _list(warp), _list(line)])

    def steps(
        self,
        *,
        values: bool = False,
        addresses: bool = False,
        block: Choice = None,
        warp: Choice = None,
        line: Choice = None,
    ) -> list[Row]:
        """The trace as a table. In the masks `active` and `executed`, bit `n` is lane `n`."""
        text = self._job.trace([values, addresses, True], [_list(block), _list(warp), _list(line)])
        rows, launch = [], -1
        for record in map(parse, filter(None, text.split("\n"))):
            kind = record.pop("type")
            launch += kind == "launch"
            if kind == "step":
                rows.append({"launch": launch, **record})
        return rows

    def snapshot(self, options: str = "") -> str:
        """A text that changes only when behaviour does. `options` are those of `.snapshot`, such as `"block 0"`."""
        return self._job.snapshot(options)

    def html(self, *, block: Choice = None, warp: Choice = None) -> str:
        """The page that `warpstep report` writes. It steps through the chosen warps, or else a few that stand out."""
        return self._job.page(self._title, _list(block), _list(warp))

    def __repr__(self) -> str:
        return self._summary

    def _repr_html_(self) -> str:
        # The sandbox keeps the page's styles and scripts apart from the notebook's.
        style = "width: 100%; height: 900px; border: 1px solid #8884; resize: vertical"
        page = html.escape(self.html())
        return f'<iframe title="warpstep" sandbox="allow-scripts allow-downloads" style="{style}" srcdoc="{page}"></iframe>'

    def _only(self) -> Launch:
        if len(self.launches) != 1:
            raise InputError(f"this run has {len(self.launches)} launches; choose one, as in `run.launches[0]`")
        return self.launches[0]


def _findings(report: Record, texts: list[str]) -> list[Finding]:
    absent = dict.fromkeys(Finding.__annotations__)
    return [Finding(absent | finding | {"text": text}) for finding, text in zip(report.findings, texts)]


def _run_again(job: _native.Job, key: str) -> tuple[list[Record], list[str]]:
    json, _, findings, _, _ = job.run("time" if key == "timing" else "branches")
    return parse(json).launches, findings


def _part(again: Callable[[str], tuple[list[Record], list[str]]], launch: int, key: str) -> Record:
    launches, findings = again(key)
    if launch >= len(launches) or key not in launches[launch]:
        raise InputError("\n\n".join([f"a launch that does not finish has no {key}", *findings]))
    return Record(launches[launch][key])


def _list(choice: Choice) -> str | None:
    if isinstance(choice, Iterable) and not isinstance(choice, str):
        return ",".join(map(str, choice))
    return None if choice is None else str(choice)
