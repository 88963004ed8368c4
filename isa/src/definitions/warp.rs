//! Exchanges between the lanes of a warp.

use std::sync::Arc;

use super::{Definition, Group};
use crate::Type::{B32, B64, Pred, S32, U32};
use crate::lanes::{Mask, Values, WARP, each, mask_of, per_lane};
use crate::spelling::{Decoded, Spelling};
use crate::{Action, Collective, Exchange, Members, Opcode, Role, Semantics, Unit, simd};

pub const GROUP: Group = Group {
    title: "Warp collectives",
    definitions: &[
        Definition {
            opcode: Opcode::Shfl,
            syntax: "shfl.sync.{up,down,bfly,idx}.b32 d{|p}, a, b, c, mask\nshfl.{up,down,bfly,idx}.b32 d{|p}, a, b, c",
            summary: "Reads `a` from the lane `b` below (`.up`), `b` above (`.down`), `lane ^ b` (`.bfly`) or `b` itself (`.idx`). `c` is the last lane that may be read: 31, or 0 for `.up`. Its bits 8 to 12 split the warp into segments. A lane whose source is out of range keeps its own `a`, and its `p` is false.",
            example: "shfl.sync.down.b32 %d, %a, 16, 31, 0xffffffff;",
            mini: true,
            decode: shfl,
        },
        Definition {
            opcode: Opcode::Vote,
            syntax: "vote.sync.{all,any,uni}.pred d, {!}p, mask\nvote.sync.ballot.b32 d, {!}p, mask\nvote.{all,any,uni}.pred d, {!}p\nvote.ballot.b32 d, {!}p",
            summary: "Whether `p` holds in `.all` or `.any` of the mask's lanes, or with `.ballot` in which. `.uni` is whether they agree.",
            example: "vote.sync.ballot.b32 %d, %p, 0xffffffff;",
            mini: true,
            decode: vote,
        },
        Definition {
            opcode: Opcode::ActiveMask,
            syntax: "activemask.b32 d",
            summary: "The mask of the lanes that execute it together.",
            example: "activemask.b32 %d;",
            mini: false,
            decode: |s| {
                Ok(Semantics::new(Unit::Integer, [Role::write(s.ty(&[B32])?)], Action::ActiveMask))
            },
        },
        Definition {
            opcode: Opcode::Match,
            syntax: "match.any.sync.{b32,b64} d, a, mask\nmatch.all.sync.{b32,b64} d{|p}, a, mask",
            summary: "`.any` gives the lanes that have this lane's `a`. `.all` gives the mask if they all do, and otherwise 0.",
            example: "match.any.sync.b32 %d, %a, 0xffffffff;",
            mini: false,
            decode: matching,
        },
        Definition {
            opcode: Opcode::Redux,
            syntax: "redux.sync.{add,min,max}.{u32,s32} d, a, mask\nredux.sync.{and,or,xor}.b32 d, a, mask",
            summary: "Reduces `a` over the lanes of the mask.",
            example: "redux.sync.add.u32 %d, %a, 0xffffffff;",
            mini: false,
            decode: redux,
        },
        Definition {
            opcode: Opcode::Elect,
            syntax: "elect.sync d|p, mask",
            summary: "Picks the lowest lane of the mask: `d` is its number, and `p` holds in it alone.",
            example: "elect.sync %d|%p, 0xffffffff;",
            mini: false,
            decode: elect,
        },
    ],
};

fn collective(
    mut roles: Vec<Role>,
    members: Members,
    exchange: Exchange,
    source: Option<fn(usize, u64, u64) -> usize>,
) -> Decoded {
    roles.extend((members == Members::Named).then_some(Role::read(B32)));
    let collective = Collective { members, exchange, source, orders_memory: false };
    Ok(Semantics::new(Unit::Shuffle, roles, Action::Collective(collective)))
}

fn members(s: &mut Spelling<'_>) -> Members {
    if s.flag("sync") { Members::Named } else { Members::Active }
}

const UP: u8 = 0;
const DOWN: u8 = 1;
const BUTTERFLY: u8 = 2;
const INDEX: u8 = 3;

/// The lane that `lane` reads, and whether the one that it asked for is in range.
#[inline(always)]
fn source<const MODE: u8>(lane: usize, b: u64, c: u64) -> (usize, bool) {
    let own = lane as i32;
    let b = b as i32 & 31;
    let segment = c as i32 >> 8 & 31;
    let limit = own & segment | c as i32 & 31 & !segment;
    let wanted = match MODE {
        UP => own - b,
        DOWN => own + b,
        BUTTERFLY => own ^ b,
        _ => own & segment | b & !segment,
    };
    let in_range = if MODE == UP { wanted >= limit } else { wanted <= limit };
    ((if in_range { wanted } else { own }) as usize % WARP, in_range)
}

struct Shuffle<'a, const MODE: u8>(&'a [Values], &'a mut [Values]);

impl<const MODE: u8> simd::Work for Shuffle<'_, MODE> {
    type Output = ();

    #[inline(always)]
    fn run(self) {
        let Self(reads, writes) = self;
        let a = &reads[0];
        let b = &reads[1];
        let c = &reads[2];
        let sources = per_lane(|lane| source::<MODE>(lane, b[lane], c[lane]).0);
        writes[0] = per_lane(|lane| a[sources[lane] % WARP]);
        if let Some(in_range) = writes.get_mut(1) {
            *in_range = per_lane(|lane| source::<MODE>(lane, b[lane], c[lane]).1.into());
        }
    }
}

fn shfl(s: &mut Spelling<'_>) -> Decoded {
    fn form<const MODE: u8>(s: &mut Spelling<'_>) -> Decoded {
        let mut roles = vec![Role::write(s.ty(&[B32])?)];
        roles.extend(s.has_second_destination().then_some(Role::Second(Pred)));
        roles.extend([Role::read(B32); 3]);
        let exchange: Exchange =
            Arc::new(|reads, _, writes| simd::vectorized(Shuffle::<MODE>(reads, writes)));
        collective(roles, members(s), exchange, Some(|lane, b, c| source::<MODE>(lane, b, c).0))
    }
    match s.one_of(&["up", "down", "bfly", "idx"])? {
        "up" => form::<UP>(s),
        "down" => form::<DOWN>(s),
        "bfly" => form::<BUTTERFLY>(s),
        _ => form::<INDEX>(s),
    }
}

fn vote(s: &mut Spelling<'_>) -> Decoded {
    fn tally(result: impl Fn(Mask, Mask) -> u64 + Send + Sync + 'static) -> Exchange {
        Arc::new(move |reads, members, writes| {
            let votes = &reads[0];
            let ayes = mask_of(|lane| votes[lane] & 1 != 0);
            writes[0] = per_lane(|lane| result(ayes & members[lane], members[lane]));
        })
    }
    let (ty, exchange) = match s.one_of(&["all", "any", "uni", "ballot"])? {
        "all" => (Pred, tally(|ayes, voters| (ayes == voters).into())),
        "any" => (Pred, tally(|ayes, _| (ayes != 0).into())),
        "uni" => (Pred, tally(|ayes, voters| (ayes == 0 || ayes == voters).into())),
        _ => (B32, tally(|ayes, _| ayes.into())),
    };
    collective(vec![Role::write(s.ty(&[ty])?), Role::read(Pred)], members(s), exchange, None)
}

fn matching(s: &mut Spelling<'_>) -> Decoded {
    s.one_of(&["sync"])?;
    let all = s.one_of(&["any", "all"])? == "all";
    let mut roles = vec![Role::write(B32)];
    roles.extend((all && s.has_second_destination()).then_some(Role::Second(Pred)));
    roles.push(Role::read(s.ty(&[B32, B64])?));
    let exchange: Exchange = Arc::new(move |reads, members, writes| {
        let a = &reads[0];
        writes[0] = per_lane(|lane| match members[lane] & mask_of(|other| a[other] == a[lane]) {
            same if all && same != members[lane] => 0,
            same => same.into(),
        });
        if let [same, agree] = writes {
            *agree = per_lane(|lane| (same[lane] != 0).into());
        }
    });
    collective(roles, Members::Named, exchange, None)
}

fn redux(s: &mut Spelling<'_>) -> Decoded {
    s.one_of(&["sync"])?;
    let (types, combine) = s.one_from::<(&[_], fn(i64, i64) -> i64)>(&[
        ("add", (&[U32, S32], i64::wrapping_add)),
        ("min", (&[U32, S32], i64::min)),
        ("max", (&[U32, S32], i64::max)),
        ("and", (&[B32], |a, b| a & b)),
        ("or", (&[B32], |a, b| a | b)),
        ("xor", (&[B32], |a, b| a ^ b)),
    ])?;
    let ty = s.ty(types)?;
    let exchange: Exchange = Arc::new(move |reads, members, writes| {
        // Neighbours mostly have the same members, so their result is computed once.
        let mut group = 0;
        let mut result = 0;
        for (write, &members) in writes[0].iter_mut().zip(members) {
            if members != group {
                group = members;
                result = each(group).map(|lane| reads[0][lane] as i64).reduce(combine).unwrap_or(0);
            }
            *write = result as u64;
        }
    });
    collective(vec![Role::write(ty), Role::read(ty)], Members::Named, exchange, None)
}

fn elect(s: &mut Spelling<'_>) -> Decoded {
    s.one_of(&["sync"])?;
    let exchange: Exchange = Arc::new(|_, members, writes| {
        let leaders: Values = per_lane(|lane| members[lane].trailing_zeros().into());
        writes[0] = leaders;
        writes[1] = per_lane(|lane| (leaders[lane] == lane as u64).into());
    });
    collective(vec![Role::write(B32), Role::Second(Pred)], Members::Named, exchange, None)
}
