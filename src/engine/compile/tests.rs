//! What lowering makes of small kernels, and what is kept between launches.

use std::sync::Arc;

use super::config::LaunchConfig;
use super::launch::Launch;
use super::loaded::LoadedModule;
use crate::assemble::{Input, assemble};
use crate::engine::memory::global::Memory;
use crate::ir::FunctionId;

/// `a[i] = tile[tid] + 1`, with the address worked out as a compiler does it.
const KERNEL: &str = ".kernel k(.ptr a) {
    .shared .u32 tile[32];
    mad.lo.u32    %i, %ctaid.x, %ntid.x, %tid.x;
    ld.shared.u32 %v, [tile + %tid.x*4];
    add.u32       %v, %v, 1;
    mul.wide.u32  %bytes, %i, 4;
    add.u64       %at, a, %bytes;
    st.global.u32 [%at], %v;
}";

fn load() -> LoadedModule {
    let input = Input { name: "k.sasm", text: KERNEL, overrides: &[] };
    let (module, _) = assemble(&input, &mut |_, _| unreachable!()).accept().unwrap();
    let addresses = Memory::default().add_module(&module, &|_| false).unwrap();
    LoadedModule::new(Arc::new(module), addresses)
}

fn launch(module: &LoadedModule, a: u64) -> Launch {
    let config = LaunchConfig {
        kernel: FunctionId(0),
        grid: [2, 1, 1],
        block: [32, 1, 1],
        shared_bytes: 0,
        parameters: a.to_le_bytes().into(),
        workspace: 0,
        sms: 1,
        grid_id: 1,
        stack_limit: None,
        reconvergence: None,
        first: Default::default(),
        shuffle: None,
        max_steps: None,
    };
    module.prepare(config).unwrap()
}

#[test]
fn the_plain_plan_has_every_instruction_as_written() {
    insta::assert_debug_snapshot!(launch(&load(), 0x1000).lower(false));
}

#[test]
fn the_optimised_plan_folds_an_index_and_proves_a_tile() {
    insta::assert_debug_snapshot!(launch(&load(), 0x1000).lower(true));
}

#[test]
fn launches_share_what_their_arguments_do_not_change() {
    let module = load();
    let [first, same, other] = [0x1000, 0x1000, 0x2000].map(|a| launch(&module, a));
    assert!(Arc::ptr_eq(first.plan(false), same.plan(false)));
    assert!(!Arc::ptr_eq(first.plan(false), other.plan(false)));
    assert!(Arc::ptr_eq(&first.image, &other.image));
    assert!(Arc::ptr_eq(&first.analyses, &other.analyses));
}
