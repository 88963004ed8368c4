//! `--warp-size`, `--first`, joins of one's own, and `--shuffle`.

use std::collections::BTreeSet;

use super::program;
use crate::harness::{Folder, Run, course};

/// The picture of each `activemask` in a trace of the four-lane figure, behind its block's letter.
fn figure(first: &str, model: &str) -> Vec<String> {
    let trace = program("26-four-lanes")
        .flag("first", first)
        .model(model)
        .execute(&["trace"])
        .exits(0)
        .stdout;
    let masks = trace.lines().filter(|line| line.contains("activemask"));
    let block = |line: &str| {
        let words: Vec<_> = line.split_whitespace().collect();
        format!("{} {}", words[5][1..].to_uppercase(), words[3].replace('█', "1").replace('·', "0"))
    };
    masks.map(block).collect()
}

#[test]
fn the_four_lane_figure_has_its_masks_whichever_side_runs_first() {
    let masks = ["A 1111", "B 1110", "C 1000", "D 0110", "E 1110", "F 0001", "G 1111"];
    let orders = [
        ("earliest", "ABCDEFG"),
        ("taken", "AFBDCEG"),
        ("fallthrough", "ABCDEFG"),
        ("fewest", "AFBCDEG"),
        ("most", "ABDCEFG"),
    ];
    for (first, order) in orders {
        let wanted: Vec<_> =
            order.bytes().map(|letter| masks[usize::from(letter - b'A')]).collect();
        assert_eq!(figure(first, "stack"), wanted, "{first}");
        assert_eq!(figure(first, "independent"), wanted, "{first}");
    }
}

#[test]
fn lanes_votes_and_shuffles_follow_the_warp_size() {
    let source = r#".kernel k() {
        setp.ne.u32 %p, %tid.x, 1;
        vote.sync.ballot.b32 %ballot, %p, 0xffffffff;
        shfl.sync.down.b32 %next, %tid.x, 1, 31, 0xffffffff;
        printf "%u %u %u %x %x %u\n", WARP_SZ, %warpid, %laneid, %ballot, %lanemask_gt, %next;
    }
    .warp_size 8;
    .launch k<<<1, 6>>>();"#;
    let ran = Run::sasm(source).flag("warp-size", 4).run().passes();
    let lines: Vec<_> = ran.output().lines().collect();
    assert_eq!(
        lines[..5],
        ["4 0 0 d e 1", "4 0 1 d c 2", "4 0 2 d 8 3", "4 0 3 d 0 3", "4 1 0 3 e 5"]
    );
    assert_eq!(ran.counters()["lane_efficiency"], 0.75);
    assert!(Run::sasm(source).run().passes().output().starts_with("8 0 0 3d fe 1\n"));
}

#[test]
fn every_command_takes_a_narrow_warp() {
    let source = include_str!("../../programs/29-compaction.sasm");
    let folder = Folder::with(&[("k.sasm", source), ("steps", "step 5\nwarp 15\n")]);
    for command in
        ["run --branches", "check", "time", "trace", "report", "compare", "debug --script steps"]
    {
        folder.run_line(&format!("{command} k.sasm --warp-size 4")).exits(0);
    }
    let occupancy = |size: u32| {
        folder.run_line(&format!("occupancy k.sasm --warp-size {size}")).exits(0).stdout
    };
    assert!(
        occupancy(4).contains("16 warps") && occupancy(32).contains("2 warps"),
        "{}",
        occupancy(4)
    );
}

#[test]
fn ptx_keeps_its_32_lanes() {
    let ptx = ".version 8.0\n.target sm_80\n.address_size 64\n.visible .entry k() { ret; }";
    let folder = Folder::with(&[
        ("k.ptx", ptx),
        ("k.sasm", ".warp_size 4;\n.kernel k() { ret; }"),
        ("k.cu", ""),
    ]);
    folder
        .run_line("run k.ptx --launch k<<<1,1>>>() --warp-size 4")
        .exits(2)
        .says("assumes warps of 32 lanes");
    folder.run_line("run k.ptx --launch k<<<1,1>>>() --warp-size 32").exits(0);
    folder.run_line("run k.cu --warp-size 4").exits(2).says("assumes warps of 32 lanes");
    folder.run_line("asm k.sasm --emit ptx").exits(2).says("assumes warps of 32 lanes");
    folder.run_line("run k.sasm --warp-size 5").exits(2).says("4, 8, 16 or 32");
}

const EITHER: &str = ".warp_size 4;
.kernel k() {
    setp.eq.u32 %a, %tid.x, 0;
    @%a bra then, join(then);
    setp.eq.u32 %b, %tid.x, 3;
    @%b bra end;
then:
    work 10;
end:
    work 1;
}
.launch k<<<1, 4>>>();";

#[test]
fn an_own_join_costs_nothing_and_lanes_that_miss_it_meet_the_others_later() {
    let issued = |run: Run| run.run().passes().count("warp_instructions");
    let plain = EITHER.replace(", join(then)", "");
    assert_eq!(issued(Run::sasm(&plain)), 4 + 10 + 10 + 1);
    assert_eq!(issued(Run::sasm(EITHER)), 4 + 10 + 1);
    assert_eq!(issued(Run::sasm(&plain).flag("join", "4=then")), 4 + 10 + 1);
    assert_eq!(issued(Run::sasm(&(plain + ".join 4 = then;"))), 4 + 10 + 1);
    insta::assert_snapshot!(Run::sasm(EITHER).execute(&["trace"]).exits(0).stdout);
}

#[test]
fn lanes_that_a_shuffle_brings_together_keep_their_own_joins() {
    let source = ".warp_size 8;
    .kernel k(.ptr out) {
        setp.lt.u32 %low, %tid.x, 4;
        setp.lt.u32 %four, %tid.x, 6;
        and.u32 %bit, %tid.x, 1;
        setp.eq.u32 %odd, %bit, 1;
        mov.u32 %n, 0;
        @%low bra vote, join(second);
        @%four bra vote, join(first);
        work 1;
    vote:
        vote.sync.ballot.b32 %even, !%odd, 255;
        @%odd bra first, join(third);
        shfl.sync.idx.b32 _, 0, 0, 7, %even;
    first:
        add.u32 %n, %n, 1;
    second:
        add.u32 %n, %n, 10;
    third:
        st.global.u32 [out + %tid.x*4], %n;
    }
    .buffer out = u32[8];
    .launch k<<<1, 8>>>(out);";
    assert_eq!(Run::sasm(source).save("out").run().passes().words("out"), [11; 8]);
}

#[test]
fn a_join_that_can_do_nothing_is_told_of() {
    let run = |source: &str| Run::sasm(source).execute(&["run"]);
    run(&EITHER.replace("@%a bra", "bra")).exits(2).says("has no guard");
    run(&EITHER.replace("{\n", "{\ntop:\n").replace("join(then)", "join(top)"))
        .exits(2)
        .says("no path leads");
    run(&format!("{EITHER} .join 3 = end;")).exits(2).says("has no branch");
    run(&format!("{EITHER} .join 4 = ned;")).exits(2).says("did you mean `end`");
    run(&format!("{EITHER} .reconvergence independent;"))
        .exits(0)
        .says("no effect under `independent`");
}

#[test]
fn seeds_repeat_and_give_other_orders_of_lanes_warps_and_blocks() {
    let kernel = r#".warp_size 4; .kernel k() { mad.u32 %i, %ctaid.x, %ntid.x, %tid.x; and.u32 %lane, %i, 3;
        setp.eq.u32 %p, %lane, 0; setp.le.or.u32 %p, %ntid.x, 4, %p; @%p printf "%u ", %i; }"#;
    for shape in ["1, 4", "1, 16", "4, 1"] {
        let launch = format!("k<<<{shape}>>>()");
        let order = |seed: u32, jobs: u32| {
            let run =
                Run::sasm(kernel).flag("launch", &launch).flag("shuffle", seed).flag("jobs", jobs);
            run.run().passes().output().to_owned()
        };
        let orders: BTreeSet<_> = (0..12).map(|seed| order(seed, 1)).collect();
        assert!(orders.len() >= 6, "{shape}: {orders:?}");
        let sorted = |order: &String| BTreeSet::from_iter(order.split(' ').map(str::to_owned));
        assert_eq!(BTreeSet::from_iter(orders.iter().map(sorted)).len(), 1);
        assert_eq!(order(5, 1), order(5, 4));
    }
}

#[test]
fn a_seed_decides_which_lane_wins_a_store_or_an_atomic() {
    for update in ["st.global.u32 [x], %tid.x", "atom.global.exch.b32 _, [x], %tid.x"] {
        let source = format!(
            ".kernel k(.ptr x) {{ {update}; }} .buffer x = u32[1]; .launch k<<<1, 32>>>(x);"
        );
        let winner = |seed| {
            Run::sasm(&format!("{source} .shuffle {seed};")).save("x").run().passes().words("x")[0]
        };
        assert!(BTreeSet::from_iter((0..10).map(winner)).len() >= 5, "{update}");
    }
}

#[test]
fn the_examples_meet_their_expectations_in_any_order() {
    // These expect an order of output, or a number of spins.
    let expects_order = |name: &str| ["01-", "21-"].iter().any(|start| name.starts_with(start));
    for (path, seed) in course().iter().zip(1..) {
        if !expects_order(path.file_name().unwrap().to_str().unwrap()) {
            Run::file(path).flag("shuffle", seed).run().passes();
        }
    }
}
