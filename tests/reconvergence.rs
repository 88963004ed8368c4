//! The known traps of reconvergence, barriers and `.sync` operations, under each model.

use crate::harness::{MODELS, Ran, Run, assert_mentions};

const MERGING: [&str; 2] = ["stack", "independent"];
const EVEN: u32 = 0x5555_5555;
const ODD: u32 = !EVEN;

/// A kernel of one block. `%odd` and `%low` (the first 8 threads) are set, and each thread that
/// reaches the end stores `%v` to its word of `out`.
fn kernel(functions: &str, body: &str, threads: u32, model: &str) -> Run {
    let source = format!(
        "{functions}
        .kernel k(.ptr out, .ptr cell) {{
            mov.u32 %v, 0;
            and.b32 %bit, %tid.x, 1;
            setp.eq.u32 %odd, %bit, 1;
            setp.lt.u32 %low, %tid.x, 8;
            {body}
            st.global.u32 [out + %tid.x*4], %v;
        }}
        .buffer out = u32[{threads}] fill 0;
        .buffer cell = u32[2] fill 0;
        .launch k<<<1, {threads}>>>(out, cell);"
    );
    Run::sasm(&source).model(model).save("out").flag("max-steps", 5_000_000)
}

fn run(body: &str, threads: u32, model: &str) -> Ran {
    kernel("", body, threads, model).run()
}

#[track_caller]
fn assert_stores(report: Ran, wanted: impl Fn(u32) -> u32) -> Ran {
    let report = report.passes();
    let got = report.words("out");
    assert_eq!(got, (0..got.len() as u32).map(wanted).collect::<Vec<_>>(), "{}", report.said());
    report
}

fn by_parity(thread: u32, even: u32, odd: u32) -> u32 {
    if thread % 2 == 1 { odd } else { even }
}

mod branches {
    use super::*;

    const IF_ELSE: &str =
        "@%odd bra else; add.u32 %v, %v, 1; bra join; else: add.u32 %v, %v, 2; join:";

    #[test]
    fn paths_merge_unless_the_model_is_none() {
        let body = format!("{IF_ELSE} activemask.b32 %v;");
        for model in MERGING {
            assert_stores(run(&body, 32, model), |_| u32::MAX);
        }
        assert_stores(run(&body, 32, "none"), |thread| by_parity(thread, EVEN, ODD));
    }

    #[test]
    fn a_loop_does_not_grow_the_stack() {
        let depth = |threads| {
            let body = "again: add.u32 %v, %v, 1; setp.le.u32 %more, %v, %tid.x; @%more bra again;";
            assert_stores(run(body, threads, "stack"), |thread| thread + 1).count("max_stack_depth")
        };
        assert_eq!(depth(32), depth(2));
    }

    #[test]
    fn a_loop_with_break_and_continue_does_not_grow_the_stack() {
        let depth = |turns: u32| {
            let body = format!(
                "mul.u32 %last, %tid.x, {turns};
                again: add.u32 %v, %v, 1;
                setp.gt.u32 %done, %v, %last; @%done bra after;
                xor.b32 %mix, %v, %tid.x; and.b32 %mix, %mix, 1; setp.eq.u32 %skip, %mix, 0; @%skip bra again;
                add.u32 %bit, %bit, 1; bra again;
                after:"
            );
            assert_stores(run(&body, 32, "stack"), |thread| thread * turns + 1)
                .count("max_stack_depth")
        };
        assert_eq!(depth(100), depth(4));
    }

    #[test]
    fn a_switch_runs_each_target_once_and_merges() {
        let body = "and.b32 %case, %tid.x, 3; brx.idx %case, {a, b, a, c};
            a: activemask.b32 %v; bra join;
            b: activemask.b32 %v; bra join;
            c: activemask.b32 %v;
            join:";
        for model in MERGING {
            let masks = [EVEN, 0x2222_2222, EVEN, 0x8888_8888];
            let report = assert_stores(run(body, 32, model), |thread| masks[thread as usize % 4]);
            assert_eq!(
                (report.count("divergent_branches"), report.count("global_store.requests")),
                (1, 1)
            );
        }
    }

    #[test]
    fn a_cold_block_placed_last_still_merges() {
        let body = "bra start; hot: activemask.b32 %v; bra finish;
            start: @%low bra cold; bra hot;
            cold: add.u32 %v, %v, 1; bra hot;
            finish:";
        for model in MERGING {
            assert_stores(run(body, 32, model), |_| u32::MAX);
        }
    }

    #[test]
    fn a_loop_with_two_entries_runs() {
        let body = "@%odd bra second; first: add.u32 %v, %v, 1; second: add.u32 %v, %v, 10;
            setp.lt.u32 %more, %v, 30; @%more bra first;";
        for model in MODELS {
            assert_stores(run(body, 32, model), |thread| by_parity(thread, 33, 32));
        }
    }

    #[test]
    fn branches_join_inside_an_endless_loop() {
        let body = format!(
            r#"forever: {IF_ELSE} activemask.b32 %mask; setp.eq.u32 %whole, %mask, 0xffffffff; assert %whole; bra forever;"#
        );
        for model in MERGING {
            run(&body, 32, model).faults("step-limit");
        }
    }
}

mod leaving {
    use super::*;

    /// Inside one arm of an if/else, the first 8 threads go `away`. The others must merge before the barrier.
    fn leave_before_a_barrier(away: &str) -> String {
        format!(
            "@%odd bra else; {away} add.u32 %v, %v, 1; bra join; else: add.u32 %v, %v, 2;
            join: activemask.b32 %v; bar.sync 0;"
        )
    }

    #[test]
    fn an_early_exit_or_ret_does_not_move_the_join() {
        for away in [
            "@%low exit;",
            "@%low ret;",
            "@!%low bra stay; exit; stay:",
            "@!%low bra stay; ret; stay:",
        ] {
            for model in MERGING {
                assert_stores(
                    run(&leave_before_a_barrier(away), 64, model),
                    |thread| match thread {
                        0 | 2 | 4 | 6 => 0,
                        ..32 => !0x55,
                        _ => u32::MAX,
                    },
                );
            }
        }
    }

    #[test]
    fn a_trap_that_is_not_taken_does_not_move_the_join() {
        for away in ["@%odd trap;", "@!%odd bra stay; trap; stay:"] {
            for model in MERGING {
                assert_stores(run(&leave_before_a_barrier(away), 64, model), |_| u32::MAX);
            }
        }
    }

    #[test]
    fn a_call_that_never_returns_does_not_move_the_join() {
        let body = leave_before_a_barrier("@!%low bra stay; call quit, (); stay:");
        for model in MERGING {
            let report = kernel(".func quit() { exit; }", &body, 32, model).run();
            assert_stores(
                report,
                |thread| if thread < 8 { by_parity(thread, 0, !0x55) } else { !0x55 },
            );
        }
    }

    #[test]
    fn a_branch_to_the_final_ret_releases_a_barrier() {
        let source = ".kernel k(.ptr out) {
            setp.ge.u32 %spare, %tid.x, 40; @%spare bra end;
            bar.red.popc.u32 %count, 0, !%spare;
            st.global.u32 [out + %tid.x*4], %count;
            end: ret;
        }
        .buffer out = u32[96] fill 0;
        .launch k<<<1, 96>>>(out);";
        for model in MODELS {
            assert_stores(Run::sasm(source).model(model).save("out").run(), |thread| {
                if thread < 40 { 40 } else { 0 }
            });
        }
    }

    #[test]
    fn threads_that_exit_late_release_a_barrier() {
        let body = "setp.lt.u32 %waits, %tid.x, 20; @%waits bra wait;
            dawdle: add.u32 %v, %v, 1; setp.lt.u32 %more, %v, 5000; @%more bra dawdle; exit;
            wait: bar.sync 0; mov.u32 %v, 1;";
        for model in MODELS {
            assert_stores(run(body, 96, model), |thread| u32::from(thread < 20));
        }
    }

    #[test]
    fn exited_lanes_leave_every_entry_of_the_stack() {
        let body = "@%odd bra outer; setp.lt.u32 %half, %tid.x, 16; @!%half bra inner; @%low exit; add.u32 %v, %v, 1;
            inner: add.u32 %v, %v, 1; outer: activemask.b32 %v;";
        for model in MERGING {
            assert_stores(run(body, 32, model), |thread| {
                if thread < 8 { by_parity(thread, 0, !0x55) } else { !0x55 }
            });
        }
    }
}

mod calls {
    use super::*;

    #[test]
    fn a_guarded_ret_falls_through() {
        let function = ".func (.u32 %r) f(.u32 %x) { mov.u32 %r, 1; setp.eq.u32 %p, %x, 1; @%p ret; mov.u32 %r, 2; }";
        for model in MODELS {
            let report = kernel(function, "call (%v), f, (%bit);", 32, model).run();
            let stores = assert_stores(report, |thread| by_parity(thread, 2, 1))
                .count("global_store.requests");
            assert_eq!(stores, if model == "none" { 2 } else { 1 }, "{model}");
        }
    }

    #[test]
    fn a_divergent_call_runs_with_its_callers_only() {
        let function = ".func (.u32 %r) mask() { activemask.b32 %r; }";
        for body in ["@%odd call (%v), mask, ();", "@!%odd bra skip; call (%v), mask, (); skip:"] {
            for model in MERGING {
                let report = assert_stores(kernel(function, body, 32, model).run(), |thread| {
                    by_parity(thread, 0, ODD)
                });
                assert_eq!(report.count("global_store.requests"), 1);
            }
        }
    }

    #[test]
    fn one_function_returns_to_each_of_its_callers() {
        let function = ".func (.u32 %r) double(.u32 %x) { add.u32 %r, %x, %x; }";
        let body = "@%odd bra else; call (%v), double, (%tid.x); add.u32 %v, %v, 100; bra join;
            else: call (%v), double, (7); join:";
        for model in MODELS {
            assert_stores(kernel(function, body, 32, model).run(), |thread| {
                by_parity(thread, 2 * thread + 100, 14)
            });
        }
    }

    #[test]
    fn lanes_call_different_functions_through_a_pointer() {
        let functions = ".func (.u32 %r) next(.u32 %x) { add.u32 %r, %x, 1; }
            .func (.u32 %r) square(.u32 %x) { mul.u32 %r, %x, %x; }";
        let body = "mov.u64 %f, next; @%odd mov.u64 %f, square; call (%v), %f, (%tid.x);";
        for model in MODELS {
            assert_stores(kernel(functions, body, 32, model).run(), |n| by_parity(n, n + 1, n * n));
        }
    }

    #[test]
    fn recursion_keeps_each_frame_apart() {
        let function = ".func (.u32 %r) fibonacci(.u32 %n) {
            .local .u32 first;
            mov.u32 %r, %n; setp.lt.u32 %small, %n, 2; @%small ret;
            sub.u32 %m, %n, 1; call (%r), fibonacci, (%m); st.local.u32 [first], %r;
            sub.u32 %m, %n, 2; call (%r), fibonacci, (%m); ld.local.u32 %m, [first];
            add.u32 %r, %r, %m;
        }";
        for model in MODELS {
            let report = kernel(function, "call (%v), fibonacci, (%tid.x);", 12, model).run();
            assert_stores(report, |n| [0, 1, 1, 2, 3, 5, 8, 13, 21, 34, 55, 89][n as usize]);
        }
    }

    #[test]
    fn exit_inside_a_function_ends_the_thread() {
        let functions = ".func inner(.u32 %x) { setp.eq.u32 %p, %x, 1; @%p exit; }
            .func outer(.u32 %x) { call inner, (%x); }";
        let body = "call outer, (%bit); bar.red.popc.u32 %v, 0, !%odd;";
        for model in MODELS {
            assert_stores(kernel(functions, body, 64, model).run(), |thread| {
                by_parity(thread, 32, 0)
            });
        }
    }
}

mod meeting {
    use super::*;

    const SHUFFLE_IN_BOTH_ARMS: &str = "@%odd bra else;
        add.u32 %mine, %tid.x, 100; shfl.sync.bfly.b32 %v, %mine, 1, 31, 0xffffffff; bra join;
        else: add.u32 %own, %tid.x, 200; shfl.sync.bfly.b32 %v, %own, 1, 31, 0xffffffff;
        join:";

    #[test]
    fn shuffles_pair_up_across_branches() {
        for model in ["independent", "none"] {
            assert_stores(run(SHUFFLE_IN_BOTH_ARMS, 32, model), |thread| {
                (thread ^ 1) + by_parity(thread, 200, 100)
            });
        }
    }

    #[test]
    fn shuffles_pair_up_by_their_modifiers_in_any_order() {
        let with_first_arm = |mnemonic| {
            run(
                &SHUFFLE_IN_BOTH_ARMS.replacen("shfl.sync.bfly.b32", mnemonic, 1),
                32,
                "independent",
            )
        };
        assert_stores(with_first_arm("shfl.bfly.sync.b32"), |thread| {
            (thread ^ 1) + by_parity(thread, 200, 100)
        });
        with_first_arm("shfl.sync.down.b32").faults("deadlock");
    }

    #[test]
    fn a_stack_cannot_pair_shuffles_across_branches() {
        run(SHUFFLE_IN_BOTH_ARMS, 32, "stack").faults("deadlock");
    }

    #[test]
    fn a_warp_barrier_orders_memory_across_branches() {
        let body = ".shared .u32 box[32]; xor.b32 %partner, %tid.x, 1; @%odd bra send;
            bar.warp.sync 0xffffffff; ld.shared.u32 %v, [box + %partner*4]; bra join;
            send: st.shared.u32 [box + %tid.x*4], %tid.x; bar.warp.sync 0xffffffff;
            join:";
        assert_stores(run(body, 32, "independent"), |thread| by_parity(thread, thread + 1, 0));
    }

    #[test]
    fn each_arm_may_vote_among_its_own_lanes() {
        let body = format!(
            "@%odd bra else; vote.sync.ballot.b32 %v, %low, {EVEN}; bra join;
            else: vote.sync.ballot.b32 %v, %low, {ODD}; join:"
        );
        for model in MODELS {
            assert_stores(run(&body, 32, model), |thread| by_parity(thread, 0x55, 0xaa));
        }
    }

    #[test]
    fn a_vote_gathers_paths_that_never_merged() {
        let body =
            "@%odd bra join; add.u32 %v, %v, 1; join: vote.sync.ballot.b32 %v, %low, 0xffffffff;";
        assert_stores(run(body, 32, "none"), |_| 0xff);
    }

    #[test]
    fn a_vote_does_not_wait_for_lanes_that_exited() {
        for model in MODELS {
            let report = run("@%odd exit; vote.sync.ballot.b32 %v, %low, 0xffffffff;", 32, model);
            assert_stores(report, |thread| by_parity(thread, 0x55, 0));
        }
    }

    #[test]
    fn threads_may_reach_an_unaligned_barrier_by_different_instructions() {
        let body = ".shared .u32 box[64]; xor.b32 %partner, %tid.x, 33; @%odd bra else;
            st.shared.u32 [box + %tid.x*4], %tid.x; barrier.sync 0; ld.shared.u32 %v, [box + %partner*4]; bra join;
            else: st.shared.u32 [box + %tid.x*4], %tid.x; barrier.sync 0; ld.shared.u32 %v, [box + %partner*4];
            join:";
        for model in ["independent", "none"] {
            assert_stores(run(body, 64, model), |thread| thread ^ 33);
        }
    }

    #[test]
    fn a_producer_and_a_consumer_take_turns_on_named_barriers() {
        // Warp 1 sends 1, 2 and 3 to warp 0, while warp 2 waits on a barrier for the whole block.
        let body = ".shared .u32 box[32]; mov.u32 %turn, 1; brx.idx %warpid, {consume, produce, done};
            consume: bar.sync 1, 64; ld.shared.u32 %got, [box + %laneid*4]; mad.u32 %v, %v, 10, %got; bar.arrive 2, 64;
                add.u32 %turn, %turn, 1; setp.le.u32 %more, %turn, 3; @%more bra consume; bra done;
            produce: st.shared.u32 [box + %laneid*4], %turn; bar.arrive 1, 64; bar.sync 2, 64;
                add.u32 %turn, %turn, 1; setp.le.u32 %more, %turn, 3; @%more bra produce;
            done: bar.sync 0;";
        for model in MODELS {
            assert_stores(run(body, 96, model), |thread| if thread < 32 { 123 } else { 0 });
        }
    }

    #[test]
    fn a_reducing_barrier_sees_the_whole_block() {
        let body = "bar.red.popc.u32 %v, 0, %odd; bar.red.or.pred %any, 0, %low; bar.red.and.pred %all, 0, %low;
            @%any add.u32 %v, %v, 100; @%all add.u32 %v, %v, 1000;";
        for model in MODELS {
            assert_stores(run(body, 70, model), |_| 135);
        }
    }

    #[test]
    fn warps_that_wait_on_different_barriers_are_reported() {
        for model in MODELS {
            run("bar.sync %warpid;", 64, model).faults("deadlock");
        }
    }
}

mod spinning {
    use super::*;

    const ACQUIRE: &str =
        "atom.acquire.gpu.global.cas.b32 %was, [cell], 0, 1; setp.ne.u32 %taken, %was, 0;";
    const COUNT_AND_RELEASE: &str =
        "ld.global.u32 %v, [cell + 4]; add.u32 %v, %v, 1; st.global.u32 [cell + 4], %v;
        atom.release.gpu.global.exch.b32 %was, [cell], 0;";

    /// Each thread that took the lock saw a different count.
    #[track_caller]
    fn assert_took_turns(report: Ran, threads: u32) {
        let mut tickets = report.passes().words("out");
        tickets.retain(|&ticket| ticket != 0);
        tickets.sort_unstable();
        assert_eq!(tickets, (1..=threads).collect::<Vec<_>>());
    }

    fn lock() -> String {
        format!("spin: {ACQUIRE} @%taken bra spin;\n{COUNT_AND_RELEASE}")
    }

    #[test]
    fn a_lock_within_a_warp_works_without_a_stack() {
        for model in ["independent", "none"] {
            assert_took_turns(run(&lock(), 64, model), 64);
        }
    }

    #[test]
    fn a_lock_within_a_warp_deadlocks_on_a_stack() {
        let report = run(&lock(), 32, "stack");
        report.faults("deadlock");
        assert_mentions(&report.finding().to_string(), &["lane 0", "independent"]);
    }

    #[test]
    fn a_lock_between_warps_works_everywhere() {
        let body = format!("setp.ne.u32 %follows, %laneid, 0; @%follows exit; {}", lock());
        for model in MODELS {
            assert_took_turns(run(&body, 256, model), 8);
        }
    }

    #[test]
    fn a_lock_released_inside_its_loop_works_everywhere() {
        let body = format!(
            "spin: {ACQUIRE} @%taken bra next; {COUNT_AND_RELEASE} next: @%taken bra spin;"
        );
        for model in MODELS {
            assert_took_turns(run(&body, 64, model), 64);
        }
    }

    #[test]
    fn lanes_that_poll_yield_to_the_lane_that_they_wait_for() {
        let body = ".shared .u32 flag; st.shared.u32 [flag], 0; bar.sync 0; setp.eq.u32 %sets, %tid.x, 31; @%sets bra set;
            poll: ld.volatile.shared.u32 %v, [flag]; setp.eq.u32 %unset, %v, 0; @%unset bra poll; bra join;
            set: mov.u32 %v, 9; st.volatile.shared.u32 [flag], %v;
            join:";
        for model in ["independent", "none"] {
            assert_stores(run(body, 64, model), |_| 9);
        }
    }

    #[test]
    fn a_block_may_wait_for_a_later_one() {
        let source = ".kernel k(.ptr turn) {
            wait: ld.acquire.gpu.global.u32 %now, [turn]; setp.ne.u32 %early, %now, %ctaid.x; @%early bra wait;
            sub.u32 %now, %now, 1; st.release.gpu.global.u32 [turn], %now;
        }
        .buffer turn = s32[1] fill 11;
        .launch k<<<12, 1>>>(turn);
        .expect turn = -1;";
        for model in MODELS {
            Run::sasm(source).model(model).run().passes();
        }
    }
}
