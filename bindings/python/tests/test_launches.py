"""Modules, launches and runs, held against the command line where it can say the same."""

import _thread
import json
import os
import pickle
import shutil
import threading

import numpy as np
import pandas as pd
import pytest

import warpstep

FLAGS = ["--buffer=x=f32[1000] iota", "--buffer=y=f32[1000] fill 1", "--launch=saxpy<<<4,256>>>(2.0, x, y, 1000)"]


def inputs():
    return np.arange(1000, dtype=np.float32), np.ones(1000, np.float32)


def test_a_launch_changes_its_arrays_in_place(command):
    x, y = inputs()
    run = warpstep.load("saxpy.sasm").saxpy[4, 256](2.0, x, y, 1000)
    assert np.array_equal(y, 2 * np.arange(1000) + 1)
    assert run.counters.warp_instructions == 224
    assert run.counters.global_load.transactions == 64


def test_every_view_is_the_command_lines(command):
    x, y = inputs()
    module = warpstep.load("saxpy.sasm", machine="hopper", set={"sms": 2, "compiler.fuse": False}, registers=40)
    run = module.saxpy[4, 256](2.0, x, y, 1000)
    x[:] = y[:] = 0

    def launch(*words):
        return json.loads(command(*words, "saxpy.sasm", *FLAGS, "--json").stdout)["launches"][0]

    machine = ["--machine=hopper", "--set=sms=2", "--set=compiler.fuse=false", "--registers=40"]
    assert run.counters == launch("run")["counters"]
    assert run.timing == launch("time", *machine)["timing"]
    assert run.branches == launch("run", "--branches")["divergence"]["branches"]
    assert repr(run) == command("run", "saxpy.sasm", *FLAGS).stdout.rstrip()
    traced = command("trace", "saxpy.sasm", *FLAGS, "--values", "--block=3", "--warp=6-7")
    assert run.trace(values=True, block=3, warp=range(6, 8)) == traced.stdout
    command("test", "saxpy.sasm", *FLAGS, "--snapshot=block 3", "--update")
    with open("saxpy.sasm.snapshot", encoding="utf-8") as stored:
        assert run.snapshot("block 3") == stored.read()
    assert not y.any()


def test_tables_go_into_pandas(saxpy):
    run = saxpy[4, 256](2.0, *inputs(), 1000)
    lines = pd.DataFrame(run.lines).set_index("line")
    assert lines["global_load.sectors"].to_list() == [0, 0, 0, 125, 125, 0, 0]
    assert pd.DataFrame(run.branches)[["line", "executions", "divergent"]].to_numpy().tolist() == [[5, 32, 1]]
    steps = pd.DataFrame(run.steps(block=3, warp=7))
    assert steps.active.to_list() == [0xFFFFFFFF] * 3 + [0xFF] * 4


def test_a_fault_has_the_command_lines_message_and_changes_nothing(command):
    x, y = inputs()
    with pytest.raises(warpstep.KernelError) as caught:
        warpstep.load("saxpy.sasm", check=False).saxpy[4, 256](2.0, x, y, 1001)
    said = command("run", "saxpy.sasm", *(flag.replace("1000)", "1001)") for flag in FLAGS), status=1).stderr
    assert str(caught.value) == said.rstrip()
    (finding,) = caught.value.run.findings
    assert (finding.kind, finding.buffer, finding.index, finding.line) == ("out-of-bounds", "x", 1000, 6)
    assert (y == 1).all()
    assert str(pickle.loads(pickle.dumps(caught.value))) == said.rstrip()
    with pytest.raises(warpstep.InputError, match="does not finish has no timing"):
        _ = caught.value.run.timing


def test_a_race_is_found_unless_checking_is_off():
    module = warpstep.assemble(".kernel k(.ptr out) { st.global.u32 [out], %tid.x; }")
    out = np.zeros(1, np.uint32)
    with pytest.raises(warpstep.KernelError, match="race"):
        module.k[1, 64](out)
    run = module.options(check=False).k[1, 64](out)
    assert (out[0], run.findings, [it.kind for it in run.check()]) == (63, [], ["race"])


def test_settings_are_the_command_lines(programs):
    def counters(**settings):
        return warpstep.load(programs / "06-nested-if.sasm", **settings).nested[1, 32](np.zeros(32, np.uint32)).counters

    assert counters().warp_instructions == 11
    assert counters(reconvergence="none").warp_instructions == 15
    assert counters(warp_size=8).divergent_branches == 0
    assert counters(join={11: "outer_join"}).warp_instructions == 13
    module = warpstep.assemble(".const N = 1; .kernel k(.ptr out) { st.global.u32 [out], N; }", define={"N": 5})
    module.k[1, 1](out := np.zeros(1, np.uint32))
    assert out[0] == 5
    with pytest.warns(warpstep.KernelWarning, match="no `.const` `M`"):
        module.options(define={"M": 5})


def test_every_flag_for_running_is_a_setting_or_has_a_counterpart(command):
    help_text = command("check", "--help").stdout
    flags = {
        word[2:].replace("-", "_")
        for line in help_text.splitlines()
        for word in line.split()[:2]
        if word.startswith("--")
    }
    counterparts = {"buffer", "launch", "expect", "print", "save", "json", "help"}
    assert flags - counterparts == warpstep.Settings.__annotations__.keys() - {"check"}


def test_a_file_runs_its_own_launches(programs, capsys):
    run = warpstep.load(programs / "05-if-else.sasm").run()
    assert run.buffers["out"][:4].tolist() == [0, 4, 1, 10]
    several = warpstep.load(programs / "25-occupancy.sasm").run()
    assert [launch.timing.waves for launch in several.launches] == [1, 8]
    with pytest.raises(warpstep.InputError, match="2 launches"):
        _ = several.counters
    text = '.kernel k() { printf "hello\\n"; } .launch k<<<1, 1>>>(); .expect warp_instructions = 9;'
    with pytest.raises(warpstep.KernelError, match="warp_instructions is 1"):
        warpstep.assemble(text).run()
    assert capsys.readouterr().out == "hello\n"


def test_variables_last_from_launch_to_launch():
    module = warpstep.assemble(
        """.global .u32 total; .const .u32 step[2] = {1, 2};
        .kernel k() { ld.const.u32 %step, [step + 4]; red.global.add.u32 [total], %step; }"""
    )
    module.k[1, 3]()
    module.variables["step"][1] = 10
    module.k[1, 3]()
    assert module.variables["total"].item() == 36


def test_numbers_and_structs_take_their_parameters_types():
    module = warpstep.assemble(
        """.version 8.0
        .target sm_80
        .address_size 64
        .visible .entry k(.param .align 8 .b8 s[24], .param .f64 d) {
            .reg .b64 %a, %b; .reg .b32 %c;
            ld.param.u64 %a, [s]; ld.param.b32 %c, [s + 8]; ld.param.b64 %b, [s + 16];
            st.global.b32 [%a], %c; st.global.b64 [%a + 8], %b;
            ld.param.b64 %b, [d]; st.global.b64 [%a + 16], %b;
        }"""
    )
    out = np.zeros(3, np.float64)
    module.k[1, 1]((out, -7, np.float64(0.1)), 3)
    assert (out.view(np.int32)[0], out[1], out[2]) == (-7, 0.1, 3.0)


@pytest.mark.parametrize(
    ("launch", "message"),
    [
        (lambda k, x: k[1, 32](2.0, x, x), "takes 4 arguments, but is given 3"),
        (lambda k, x: k[1, 32](x, x, x, 1), "cannot hold an address"),
        (lambda k, x: k[1, 32](2.0, x, x, 1.5), "is a float"),
        (lambda k, x: k[1, 32](2.0, x, x, 2**40), "does not fit"),
        (lambda k, x: k[1, 32](2.0, x, x, 2**200), "does not fit"),
        (lambda k, x: k[1, 32](np.float16(2), x, x, 1), "2 bytes"),
        (lambda k, x: k[1, 2048](2.0, x, x, 1), "2,?048"),
        (lambda k, x: k[0, 32](2.0, x, x, 1), "grid"),
        (lambda k, x: k[-1, 32](2.0, x, x, 1), "whole number"),
        (lambda k, x: k[1.5, 32](2.0, x, x, 1), "whole number"),
        (lambda k, x: k[(1, 1, 1, 1), 32](2.0, x, x, 1), "one to three"),
        (lambda k, x: k[1](2.0, x, x, 1), r"\[grid, block\]"),
        (lambda k, x: k(2.0, x, x, 1), r"\[grid, block\]"),
        (lambda k, x: k[1, 32](2.0, x, x, 1).trace(block="a"), "numbers and ranges"),
        (lambda k, x: k[1, 32](2.0, x, x, 1).trace(block=9), "matches the filters"),
        (lambda k, x: k[1, 32](2.0, x, x, 1).snapshot("block 9"), "block"),
        (lambda k, x: warpstep.assemble(".kernel k() { ad.u32 %a, 1, 2; }"), "`add`"),
        (lambda k, x: warpstep.load("nowhere.sasm"), "cannot read nowhere.sasm"),
        (lambda k, x: warpstep.assemble("", machine="hoper"), "`hopper`"),
        (lambda k, x: warpstep.assemble("", reconvergence="sideways"), "sideways"),
    ],
)
def test_bad_input_is_refused_by_name(saxpy, launch, message):
    with pytest.raises(warpstep.InputError, match=message):
        launch(saxpy, np.zeros(32, np.float32))


def test_unknown_names_get_pythons_own_errors(command):
    with pytest.raises(AttributeError, match="did you mean `saxpy`"):
        _ = warpstep.load("saxpy.sasm").saxpi
    with pytest.raises(TypeError, match="no setting `warpsize`"):
        warpstep.load("saxpy.sasm", warpsize=8)


@pytest.mark.parametrize("check", [False, True])
def test_other_threads_run_during_a_launch_and_can_interrupt_it(check):
    module = warpstep.assemble(
        """.kernel count(.ptr out) {
            st.global.u32 [out], 1;
            mov.u64 %i, 0;
        again:
            add.u64 %i, %i, 1; setp.lt.u64 %more, %i, 1000000000000; @%more bra again;
        }""",
        check=check,
        max_steps=1e18,
    )
    out = np.zeros(1, np.uint32)
    threading.Timer(0.3, _thread.interrupt_main).start()
    with pytest.raises(KeyboardInterrupt):
        module.count[1, 1](out)
    assert out[0] == 0


@pytest.mark.skipif(not (shutil.which("nvcc") or os.environ.get("WARPSTEP_REQUIRE_TOOLS")), reason="needs nvcc")
def test_cuda_source_is_compiled(tmp_path):
    source = tmp_path / "scale.cu"
    source.write_text(
        "template <class T> __global__ void scale(T *x, T by) { x[threadIdx.x] *= by + EXTRA; }\ntemplate __global__ void scale(int *, int);"
    )
    x = np.arange(4, dtype=np.int32)
    warpstep.load(source, define={"EXTRA": 1})["scale<int>"][1, 4](x, 2)
    assert x.tolist() == [0, 3, 6, 9]
