//! What is said of two accesses that conflict.

use warpstep_isa::{Action, Scope};

use crate::engine::{Access, AccessKind, Finding, FindingKind, Launch, Pc, Step, Thread};
use crate::tools::check::findings::Element;
use crate::tools::check::purposes;
use crate::tools::check::roles::{Role, Usage};

#[derive(Clone, Copy)]
pub struct Party {
    pub pc: Pc,
    pub role: Role,
    pub thread: Thread,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Conflict {
    Race,
    /// The writer has handed the data over, and the reader has no fence.
    Unfenced,
    /// A write, and then a load through the read-only cache.
    Stale,
}

impl Conflict {
    pub fn kind(self) -> FindingKind {
        if self == Self::Stale { FindingKind::StaleRead } else { FindingKind::Race }
    }
}

/// `own_pc` is the later access's instruction, which may be in a library.
pub fn describe(
    (step, usages): (&Step<'_>, &[Usage]),
    (own_pc, access): (Pc, &Access),
    conflict: Conflict,
    [later, earlier]: [Party; 2],
) -> Box<Finding> {
    let launch = step.launch;
    let Party { pc, role, thread } = later;
    let offset = access.offsets[thread.lane];
    let element = Element::new(launch, step.memory, own_pc, (access.target, offset), access.bytes);
    let shown = &element.shown;
    let (message, help) = match conflict {
        Conflict::Race => {
            let (between, help) = advise(launch, usages, later, earlier);
            (format!("race on {shown} between {between}"), help)
        }
        Conflict::Unfenced => (
            format!("{shown} is handed over from another block, and read with no fence"),
            "a GPU may give an old value from its cache: put a fence (`__threadfence()`) after the atomic or the wait that tells this thread to go on",
        ),
        Conflict::Stale => (
            format!(
                "{shown} is read through the read-only cache, after this launch has written it"
            ),
            "`__ldg` and `const __restrict__` (`ld.global.nc`) are for memory that no thread writes: if two arguments are one array, drop `__restrict__`",
        ),
    };
    let mut finding = launch.finding(conflict.kind(), pc, thread, message);
    let verb = if access.kind == AccessKind::Load { "reads" } else { role.verb() };
    finding.diagnostic.labels[0].1 =
        format!("{} {verb} it{}", launch.thread_name(thread), launch.origin_suffix(pc));
    finding.diagnostic.is_warning = conflict == Conflict::Unfenced;
    finding
        .with_other(launch, earlier.pc, earlier.thread, &format!("{} it", earlier.role.verb()))
        .about(&element)
        .with_help(help)
}

/// Whom a race is between, and what to do about it.
fn advise(
    launch: &Launch,
    usages: &[Usage],
    later: Party,
    earlier: Party,
) -> (&'static str, &'static str) {
    let actions = || launch.code().map(|it| it.action());
    let has_fence = actions().any(|action| matches!(action, Action::Fence(_)));
    let listens = actions().zip(usages).any(|(action, it)| it.steers && purposes::listens(action));
    let roles = [later.role, earlier.role];
    let reads_total = roles.iter().any(|role| !role.writes())
        && roles.iter().any(|role| matches!(role, Role::Count(_) | Role::Claim(_)));
    let scopes = later.role.scope().zip(earlier.role.scope());
    let (own, other) = (later.thread, earlier.thread);
    let is_aliased = [later, earlier].iter().any(|it| usages[it.pc as usize].is_read_only);
    if earlier.role.is_in_flight() {
        let help = match (earlier.role, actions().any(|it| matches!(it, Action::Mbarrier(..)))) {
            (Role::Fetching, _) => {
                "a copy may read its source until it has been waited for, so wait before writing there"
            }
            (_, true) => {
                "wait for its mbarrier's phase (`wait`, `consumer_wait`) before using the copy"
            }
            _ => "wait with `cp.async.wait_group`, then a barrier, before using the copy",
        };
        ("a thread and a copy in flight", help)
    } else if is_aliased {
        let between = if own.block == other.block { "threads of one block" } else { "blocks" };
        (
            between,
            "this array is read as if no thread wrote it (`const __restrict__`, `__ldg`): put the results in another array",
        )
    } else if own.block != other.block {
        let help = match () {
            _ if scopes.is_some_and(|(a, b)| a.min(b) == Scope::Block) => {
                "an atomic with `.cta` scope is atomic only within its block; use `.gpu`"
            }
            _ if has_fence && (reads_total || !listens) => {
                "`__threadfence()` is no barrier, and waits for no other block: use the result in a second launch, or after `grid.sync()` in a cooperative one"
            }
            _ if reads_total => {
                "the result is not complete until every block has had its turn: use it in a second launch, or after `grid.sync()` in a cooperative one"
            }
            _ => {
                "use atomics, a fence (`__threadfence()`) before the atomic that hands the data over, or a second launch"
            }
        };
        ("blocks", help)
    } else if own.warp != other.warp {
        let help = match has_fence && !listens {
            true => {
                "a fence waits for no other thread: put a barrier (`bar.sync`, `__syncthreads()`) between the two"
            }
            false => {
                "put a barrier (`bar.sync`, `__syncthreads()`) between the two, or use atomics"
            }
        };
        ("warps", help)
    } else if later.pc == earlier.pc && later.role.writes() {
        ("lanes of one warp", "give each thread its own element, or use an atomic")
    } else {
        (
            "lanes of one warp",
            "lanes need not run in lockstep: put `bar.warp.sync` (`__syncwarp()`) or a barrier between the two, or use atomics",
        )
    }
}
