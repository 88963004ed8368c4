//! The numbers that GPU courses work out on paper, each measured by running a kernel.

use serde_json::json;

use crate::harness::{Ran, Run, assert_mentions, repository};

fn launch(kernel: &str, launch: &str) -> Ran {
    Run::sasm(kernel).flag("launch", launch).run().passes()
}

#[test]
fn saxpy_has_the_counts_of_the_manual() {
    let report = Run::file(repository("programs/03-saxpy.sasm")).run().passes();
    for (counter, count) in [
        ("warp_instructions", 224),
        ("thread_instructions", 7072),
        ("divergent_branches", 1),
        ("global_load.requests", 64),
        ("global_load.transactions", 64),
        ("global_load.sectors", 250),
        ("global_store.requests", 32),
        ("global_store.transactions", 32),
        ("global_store.sectors", 125),
        ("shared_load.requests", 0),
        ("shared_load.wavefronts", 0),
        ("shared_store.requests", 0),
        ("shared_store.wavefronts", 0),
    ] {
        assert_eq!(report.count(counter), count, "{counter}");
    }
}

mod geometry {
    use super::*;

    /// With one instruction, the instruction counts are the numbers of warps and of threads.
    fn warps_and_threads(shape: &str) -> (u64, u64) {
        let report = launch(".kernel k() { mov.u32 %x, 0; }", &format!("k<<<{shape}>>>()"));
        (report.count("warp_instructions"), report.count("thread_instructions"))
    }

    #[test]
    fn four_threads_are_one_warp() {
        let report =
            launch(r#".kernel k() { printf "%u %u\n", %ctaid.x, %tid.x; }"#, "k<<<1, 4>>>()");
        assert_eq!(report.output(), "0 0\n0 1\n0 2\n0 3\n");
        assert_eq!(
            (report.count("warp_instructions"), report.count("thread_instructions")),
            (1, 4)
        );
    }

    #[test]
    fn the_last_warp_may_be_partial() {
        let kernel = r#".kernel k() {
            activemask.b32 %mask;
            popc.b32 %lanes, %mask;
            setp.eq.u32 %first, %laneid, 0;
            @%first printf "warp %u: %u\n", %warpid, %lanes;
        }"#;
        for (block, warps, lanes) in
            [("32", 1, 32), ("48", 2, 16), ("100", 4, 4), ("(17, 8)", 5, 8)]
        {
            let report = launch(kernel, &format!("k<<<1, {block}>>>()"));
            let wanted = (1..=warps).map(|nth| {
                format!("warp {}: {}\n", nth - 1, if nth == warps { lanes } else { 32 })
            });
            assert_eq!(report.output(), wanted.collect::<String>());
        }
    }

    #[test]
    fn threads_are_numbered_along_x_first() {
        let kernel = r#".kernel k() { printf "(%u,%u,%u) warp %u lane %u\n", %tid.x, %tid.y, %tid.z, %warpid, %laneid; }"#;
        let report = launch(kernel, "k<<<1, (16, 4)>>>()");
        assert_eq!(report.count("warp_instructions"), 2);
        assert_eq!(report.output().lines().nth(35), Some("(3,2,0) warp 1 lane 3"));
    }

    #[test]
    fn a_thousand_blocks_of_256_are_8000_warps() {
        assert_eq!(warps_and_threads("1, 256"), (8, 256));
        assert_eq!(warps_and_threads("1000, 256"), (8000, 256_000));
    }

    #[test]
    fn blocks_cover_the_elements() {
        let kernel = r#".kernel k(.u32 n) {
            mad.u32 %i, %ctaid.x, %ntid.x, %tid.x;
            add.u32 %count, %i, 1;
            setp.eq.u32 %last, %count, n;
            @%last printf "the last is in block %u\n", %ctaid.x;
            setp.ge.u32 %idle, %i, n;
            @%idle printf "idle\n";
        }"#;
        for (n, blocks, idle) in [(1000, 4, 24), (500_000, 1954, 224), (1_000_000, 3907, 192)] {
            let report = launch(kernel, &format!("k<<<{blocks}, 256>>>({n})"));
            assert_mentions(report.output(), &[&format!("the last is in block {}\n", blocks - 1)]);
            assert_eq!(report.output().matches("idle").count(), idle);
        }
    }

    #[test]
    fn an_element_belongs_to_one_thread() {
        let kernel = r#".kernel k(.u32 element) {
            mad.u32 %i, %ctaid.x, %ntid.x, %tid.x;
            setp.eq.u32 %mine, %i, element;
            @%mine printf "block %u, thread %u", %ctaid.x, %tid.x;
        }"#;
        assert_eq!(launch(kernel, "k<<<4, 256>>>(785)").output(), "block 3, thread 17");
        assert_eq!(launch(kernel, "k<<<1954, 256>>>(200000)").output(), "block 781, thread 64");
    }

    /// Each thread inside the image adds 1 to its pixel, so all ones means covered exactly once.
    fn cover_image(width: u32, height: u32, grid: &str) -> Ran {
        let source = format!(
            r#".kernel k(.ptr image) {{
                mad.u32 %column, %ctaid.x, %ntid.x, %tid.x;
                mad.u32 %row, %ctaid.y, %ntid.y, %tid.y;
                setp.lt.u32 %inside, %column, {width};
                setp.lt.and.u32 %inside, %row, {height}, %inside;
                mad.u32 %i, %row, {width}, %column;
                @%inside red.global.add.u32 [image + %i*4], 1;
                setp.eq.u32 %chosen, %i, 3212;
                @%chosen printf "row %u, column %u", %row, %column;
            }}
            .buffer image = u32[{height}][{width}] fill 0;
            .launch k<<<{grid}, (16, 16)>>>(image);
            .expect image = 1;"#
        );
        Run::sasm(&source).run().passes()
    }

    #[test]
    fn an_image_of_640_by_480() {
        assert_eq!(cover_image(640, 480, "(40, 30)").output(), "row 5, column 12");
        assert_eq!(warps_and_threads("(40, 30), (16, 16)").1, 307_200);
    }

    #[test]
    fn an_image_of_100_by_100() {
        cover_image(100, 100, "(7, 7)");
        assert_eq!(warps_and_threads("(7, 7), (16, 16)"), (49 * 8, 49 * 8 * 32));
    }

    #[test]
    fn vector_add_without_its_guard_is_out_of_bounds() {
        let source = std::fs::read_to_string(repository("programs/02-vector-add.sasm")).unwrap();
        let report = Run::sasm(&source.replace("@%past bra    done;", "")).run();
        assert_mentions(report.faults("out-of-bounds"), &["a[1000]"]);
        assert_eq!(report.finding()["block"], json!([3, 0, 0]));
        assert_eq!(report.finding()["thread"], json!([232, 0, 0]));
    }
}

mod divergence {
    use super::*;

    /// What the paths' bodies issued, without the compares and branches around them.
    #[derive(Debug, PartialEq)]
    struct Bodies {
        cycles: u64,
        lanes: u64,
    }

    /// A kernel in which `choose` sets `%path`, and path `i` has `lengths[i]` instructions.
    fn run(choose: &str, lengths: &[usize], threads: u32) -> Ran {
        let labels: Vec<_> = (0..lengths.len()).map(|path| format!("path{path}")).collect();
        let path = |(label, &length)| {
            format!("{label}:\n{}bra join;\n", "add.u32 %x, %x, 1;\n".repeat(length))
        };
        let paths: String = labels.iter().zip(lengths).map(path).collect();
        let branch = match lengths {
            [_, _] => "setp.ne.u32 %p, %path, 0; @%p bra path1;".to_owned(),
            _ => format!("brx.idx %path, {{{}}};", labels.join(", ")),
        };
        launch(
            &format!(".kernel k() {{ mov.u32 %x, 0; {choose} {branch}\n{paths}join: }}"),
            &format!("k<<<1, {threads}>>>()"),
        )
    }

    fn bodies(choose: &str, lengths: &[usize], threads: u32) -> Bodies {
        let full = run(choose, lengths, threads);
        let empty = run(choose, &vec![0; lengths.len()], threads);
        let extra = |counter| full.count(counter) - empty.count(counter);
        Bodies { cycles: extra("warp_instructions"), lanes: extra("thread_instructions") }
    }

    const HALVES: &str = "shr.u32 %path, %laneid, 4;";

    #[test]
    fn paths_of_10_and_30_cost_40_at_half_the_lanes() {
        assert_eq!(bodies(HALVES, &[10, 30], 32), Bodies { cycles: 40, lanes: 40 * 16 });
        assert_eq!(
            bodies("mov.u32 %path, 1;", &[10, 30], 32),
            Bodies { cycles: 30, lanes: 30 * 32 }
        );
    }

    #[test]
    fn even_and_odd_lanes_cost_the_sum_of_their_paths() {
        assert_eq!(bodies("and.b32 %path, %tid.x, 1;", &[30, 20], 32).cycles, 50);
    }

    #[test]
    fn a_branch_between_warps_does_not_diverge() {
        let by_warp = "shr.u32 %path, %tid.x, 5;";
        assert_eq!(bodies(by_warp, &[30, 20], 32).cycles, 30);
        assert_eq!(run(by_warp, &[30, 20], 64).count("divergent_branches"), 0);
    }

    #[test]
    fn a_switch_of_32_ways_is_32_times_slower() {
        assert_eq!(bodies("mov.u32 %path, %tid.x;", &[10; 32], 32).cycles, 320);
        assert_eq!(bodies("mov.u32 %path, 7;", &[10; 32], 32).cycles, 10);
    }

    #[test]
    fn an_empty_path_costs_nothing() {
        assert_eq!(
            bodies("div.u32 %path, %tid.x, 20;", &[40, 0], 32),
            Bodies { cycles: 40, lanes: 40 * 20 }
        );
    }

    #[test]
    fn two_halves_cost_double_however_many_warps() {
        for warps in [1, 4, 32] {
            assert_eq!(bodies(HALVES, &[100, 100], 32 * warps).cycles, 200 * u64::from(warps));
        }
    }
}

#[test]
fn coalescing() {
    let source = ".kernel k(.ptr x, .u32 first, .u32 stride) {
        mad.u32 %at, %tid.x, stride, first;
        ld.global.u32 %x, [x + %at];
    }
    .buffer x = u32[1024] iota;";
    for (first, stride, transactions, efficiency) in
        [(0, 4, 1, 1.0), (4, 4, 2, 0.5), (0, 128, 32, 0.03125)]
    {
        let report = launch(source, &format!("k<<<1, 32>>>(x, {first}, {stride})"));
        assert_eq!(report.count("global_load.transactions"), transactions);
        assert_eq!(report.counters()["global_load"]["efficiency"], efficiency);
    }
}
