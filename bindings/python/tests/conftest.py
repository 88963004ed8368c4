import subprocess
import sysconfig
from pathlib import Path

import pytest

import warpstep

pytest_plugins = ["pytester"]

REPOSITORY = Path(__file__).resolve().parents[3]

SAXPY = """
.kernel saxpy(.f32 a, .ptr x, .ptr y, .u32 n) {
    mad.lo.u32    %i, %ctaid.x, %ntid.x, %tid.x;
    setp.ge.u32   %past, %i, n;
    @%past bra    done;
    ld.global.f32 %x, [x + %i*4];
    ld.global.f32 %y, [y + %i*4];
    fma.f32       %y, a, %x, %y;
    st.global.f32 [y + %i*4], %y;
done:
}
"""


@pytest.fixture
def saxpy():
    return warpstep.assemble(SAXPY).saxpy


@pytest.fixture
def programs():
    return REPOSITORY / "programs"


@pytest.fixture
def command(tmp_path, monkeypatch):
    """Runs the installed `warpstep` in a folder that has `saxpy.sasm`, and is the current one."""
    (tmp_path / "saxpy.sasm").write_text(SAXPY)
    monkeypatch.chdir(tmp_path)

    def run(*words, status=0, answers=""):
        program = Path(sysconfig.get_path("scripts"), "warpstep")
        done = subprocess.run([program, *words], input=answers, capture_output=True, encoding="utf-8", check=False)
        assert done.returncode == status, done.stdout + done.stderr
        return done

    return run
