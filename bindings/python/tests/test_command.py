"""The `warpstep` command that comes with the package, and pytest's fixture."""

import csv
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import warpstep


def test_it_has_the_commands_output_and_statuses(command):
    assert command("--version").stdout == f"warpstep {warpstep.__version__}\n"
    command("examples", "--write", "programs")
    assert "diverge: 16 lanes" in command("trace", "programs/05-if-else.sasm").stdout
    assert (
        "warp_instructions"
        in command("run", "programs/05-if-else.sasm", "--expect=warp_instructions = 1", status=1).stderr
    )
    assert "Usage: warpstep run" in command("run", status=2).stderr


def test_grading_starts_the_command_again(command):
    Path("warpstep.py").write_text("raise SystemExit('this is not the command')")
    Path("grader.sasm").write_text(
        """.include "saxpy.sasm" as student;
        .buffer x = f32[4] iota; .buffer y = f32[4] fill 1.0;
        .launch student.saxpy<<<1, 4>>>(2.0, x, y, 4);
        .expect y = {1.0, 3.0, 5.0, 7.0};"""
    )
    Path("class").mkdir()
    Path("class/a.sasm").write_text(Path("saxpy.sasm").read_text())
    command("test", "grader.sasm", "--submissions=class", "--marks=marks.csv")
    with open("marks.csv", encoding="utf-8-sig") as marks:
        (row,) = csv.DictReader(marks)
    assert row["total"] == "1"


@pytest.mark.skipif(sys.platform == "win32", reason="it has no such signal")
def test_ctrl_c_ends_it_without_a_traceback(command):
    Path("long.sasm").write_text(
        """.kernel k() { mov.u64 %i, 0; again: add.u64 %i, %i, 1; setp.ne.u64 %p, %i, 0; @%p bra again; }
        .launch k<<<1, 1>>>();"""
    )
    words = [sys.executable, "-m", "warpstep", "trace", "long.sasm", "--max-steps=1e18"]
    with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.readline()
        process.send_signal(signal.SIGINT)
        _, said = process.communicate()
    assert process.returncode == -signal.SIGINT
    assert b"Traceback" not in said


TEST = """
import numpy as np, pytest, warpstep

@pytest.mark.parametrize("case", ["a.b", "A/b"])
def test_it(warpstep_snapshot, case):
    x = np.ones(40, np.float32)
    warpstep_snapshot(warpstep.load("saxpy.sasm").saxpy[1, 64](2.0, x, x, {n}))
"""


def test_a_snapshot_is_reviewed_as_the_commands_are(pytester, command, monkeypatch):
    def run_tests(*flags, n=40):
        Path("test_k.py").write_text(TEST.format(n=n))
        return pytester.runpytest_subprocess("test_k.py", "-p", "no:cacheprovider", *flags)

    monkeypatch.delenv("CI", raising=False)
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    run_tests().assert_outcomes(failed=2)
    assert "2 accepted" in command("review", answers="a\na\n").stdout
    run_tests().assert_outcomes(passed=2)
    assert all(path.read_text("utf-8").startswith("warpstep snapshot 1") for path in Path().glob("*.snapshot"))

    changed = run_tests(n=36)
    changed.assert_outcomes(failed=2)
    changed.stdout.fnmatch_lines(["*block 0, warp 1, at line 5: lanes 4-7 now jump*"])
    run_tests("--warpstep-update", n=36).assert_outcomes(passed=2)
    assert not list(Path().glob("*.new"))

    Path("k.sasm").write_text(".kernel k() { } .launch k<<<1, 1>>>();")
    assert "test_k.py" not in command("test", ".").stdout
