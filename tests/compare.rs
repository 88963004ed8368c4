//! `warpstep compare`.

use crate::harness::Folder;

#[test]
fn short_circuit_parts_from_the_stack() {
    let folder = Folder::with(&[("k.sasm", include_str!("../programs/22-short-circuit.sasm"))]);
    insta::assert_snapshot!(folder.run(&["compare", "k.sasm"]).exits(0).stdout);
}

#[test]
fn a_spin_lock_deadlocks_only_on_the_stack() {
    let folder = Folder::with(&[("k.sasm", include_str!("../programs/21-spin-lock.sasm"))]);
    let json = folder.run(&["compare", "k.sasm", "--json", "--max-steps=1e7"]).exits(0).json();
    let faults: Vec<_> =
        json["models"].as_array().unwrap().iter().map(|row| row["fault"].as_str()).collect();
    assert_eq!(faults, [Some("deadlock"), None, None]);
}

#[test]
fn results_that_depend_on_the_model_are_named() {
    let source = ".kernel k(.ptr out) {
        setp.lt.u32 %low, %tid.x, 4;
        @%low bra join;
        mov.u32 %unused, 0;
    join:
        activemask.b32 %mask;
        st.global.b32 [out + %tid.x*4], %mask;
    }
    .buffer out = u32[32];
    .launch k<<<1, 32>>>(out);";
    let json =
        Folder::with(&[("k.sasm", source)]).run(&["compare", "k.sasm", "--json"]).exits(0).json();
    assert!(json["models"][1]["differs_at"].is_null());
    assert_eq!(json["models"][2]["differs_at"], "out[0]");
    assert_eq!(json["models"][2]["parting"]["after"], 3);
}
