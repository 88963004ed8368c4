//! One access, laid out for its picture: each lane in its transaction, or in its wavefront and bank.

use std::collections::BTreeMap;

use serde::Serialize;
use warpstep_isa::Space;
use warpstep_isa::lanes::{Mask, each};

use crate::base::counters::{LINE_BYTES, SECTOR_BYTES};
use crate::base::show::counted;
use crate::engine::coalesce::{BANK_BYTES, BANKS};
use crate::engine::{Access, AccessKind, Step, Target, coalesce, lane_list, variable_name};

/// One warp's access to one array of global or shared memory.
#[derive(Clone, Default, Serialize)]
pub struct Touch {
    block: u64,
    warp: usize,
    /// What it is and what it costs, in a sentence or two.
    summary: String,
    lanes: Mask,
    /// For each of those lanes, in bytes.
    offsets: Vec<u32>,
    #[serde(flatten)]
    layout: Option<Layout>,
    /// The lanes whose addresses are bad.
    strays: Mask,
    /// Transactions, or wavefronts.
    pub cost: u64,
    #[serde(skip)]
    pub conflicts: Conflicts,
}

/// Rows of `columns` cells. A lane's spot counts through all the rows, and it takes `span` cells.
#[derive(Clone, Serialize)]
struct Layout {
    #[serde(flatten)]
    rows: Rows,
    columns: u32,
    spots: Vec<u32>,
    span: u32,
}

#[derive(Clone, Serialize)]
#[serde(rename_all = "snake_case")]
enum Rows {
    /// A cell is a byte. Each has its offset, and whether it moves each of its sectors.
    Transactions(Vec<(u32, Vec<u8>)>),
    /// A cell is a bank. Each says whether it is a conflict.
    Wavefronts(Vec<u8>),
}

/// Why lanes want the same bank, which decides what would help.
#[derive(Clone, Copy, Default)]
pub enum Conflicts {
    SameWord,
    Stride,
    #[default]
    Scattered,
}

fn cost(Access { space, offsets, lanes, bytes, kind, .. }: &Access) -> u64 {
    match space {
        Space::Global => coalesce::global(offsets, *lanes, *bytes).transactions,
        Space::Shared => coalesce::shared(offsets, *lanes, *bytes, *kind).wavefronts,
        _ => 0,
    }
}

impl Touch {
    /// The costliest of a step's accesses, if it costs more than `least`.
    pub fn of(step: &Step<'_>, least: u64) -> Option<Self> {
        let costs = step.accesses.iter().map(|access| (access, cost(access)));
        let (access, cost) = costs.max_by_key(|(_, cost)| *cost).filter(|it| it.1 > least)?;
        let (array, (layout, costs), conflicts) = match access.target {
            Target::Buffer(id) => {
                (step.memory.buffer(id).name.clone(), transactions(access), Conflicts::default())
            }
            Target::Shared(id) => {
                (variable_name(step.launch, id), wavefronts(access), cause_of_conflicts(access))
            }
            Target::Local | Target::Parameters => return None,
        };
        let Access { bytes, kind, space, lanes, offsets, .. } = access;
        Some(Self {
            block: step.block.index(),
            warp: step.warp,
            summary: format!(
                "{bytes}-byte {} of {} `{array}`: {costs}.",
                kind.name(),
                space.name()
            ),
            lanes: *lanes,
            offsets: each(*lanes).map(|lane| offsets[lane]).collect(),
            layout: Some(layout),
            strays: 0,
            cost,
            conflicts,
        })
    }

    /// The same for any cost, and with the lanes whose addresses are bad.
    pub fn with_strays(step: &Step<'_>) -> Option<Self> {
        let touch = Self::of(step, 0);
        let Some(bad) = step.tolerated.iter().chain(step.fault).find(|it| it.access.is_some())
        else {
            return touch;
        };
        let served = step.accesses.iter().fold(0, |all, access| all | access.lanes);
        // A fault ends the access at its first bad lane, and nothing is known of the others.
        let strays = match step.fault {
            Some(_) => 1 << bad.occasion.thread?.lane,
            None => step.executed & !served,
        };
        let touch = touch.unwrap_or_default();
        let verb =
            if strays.count_ones() == 1 { "has a bad address" } else { "have bad addresses" };
        let lanes = lane_list(strays).replacen('l', "L", 1);
        let summary = format!("{} {lanes} {verb}: {}.", touch.summary, bad.message);
        Some(Self { summary: summary.trim_start().into(), strays, ..touch })
    }
}

fn transactions(&Access { ref offsets, lanes, bytes, .. }: &Access) -> (Layout, String) {
    let mut lines = BTreeMap::new();
    for offset in each(lanes).map(|lane| offsets[lane]) {
        let unused = || vec![0; (LINE_BYTES / SECTOR_BYTES) as usize];
        let sectors = lines.entry(offset / LINE_BYTES * LINE_BYTES).or_insert_with(unused);
        sectors[(offset % LINE_BYTES / SECTOR_BYTES) as usize] = 1;
    }
    let spot = |lane: usize| {
        let row = lines.range(..=offsets[lane]).count() as u32 - 1;
        row * LINE_BYTES + offsets[lane] % LINE_BYTES
    };
    let spots = each(lanes).map(spot).collect();
    let rows = Rows::Transactions(lines.into_iter().collect());
    let cost = coalesce::global(offsets, lanes, bytes);
    let transactions = counted(cost.transactions, "transaction");
    let words =
        format!("{transactions} of {LINE_BYTES} bytes, {}", counted(cost.sectors, "sector"));
    (Layout { rows, columns: LINE_BYTES, spots, span: bytes }, words)
}

fn wavefronts(&Access { ref offsets, lanes, bytes, kind, .. }: &Access) -> (Layout, String) {
    let wavefronts = coalesce::wavefronts(offsets, lanes, bytes, kind);
    let spot = |lane: usize| {
        let row = wavefronts.iter().take_while(|it| it.lanes >> lane & 1 == 0).count() as u32;
        row * BANKS + offsets[lane] / BANK_BYTES % BANKS
    };
    let spots = each(lanes).map(spot).collect();
    let rows = Rows::Wavefronts(wavefronts.iter().map(|it| u8::from(it.is_conflict)).collect());
    let cost = coalesce::shared(offsets, lanes, bytes, kind);
    let conflicts = counted(cost.bank_conflicts, "bank conflict");
    let mut words = format!("{}, {conflicts}", counted(cost.wavefronts, "wavefront"));
    if cost.wavefronts > cost.bank_conflicts + 1 {
        words += &format!("; a wavefront carries {} bytes at most", BANKS * BANK_BYTES);
    }
    (Layout { rows, columns: BANKS, spots, span: bytes.div_ceil(BANK_BYTES) }, words)
}

/// It tries each remedy on the addresses.
fn cause_of_conflicts(&Access { ref offsets, lanes, bytes, kind, .. }: &Access) -> Conflicts {
    let conflicts = |offsets, kind| coalesce::shared(&offsets, lanes, bytes, kind).bank_conflicts;
    let all = conflicts(*offsets, kind);
    let pad = bytes.max(BANK_BYTES);
    let padded = |row: u32| offsets.map(|offset| offset.wrapping_add(offset / row * pad));
    // An array's rows are a multiple of 128 bytes long where a column is all in one bank.
    let mut rows = (1..=32).map(|count| count * BANKS * BANK_BYTES);
    if kind == AccessKind::Atomic && 2 * conflicts(*offsets, AccessKind::Store) <= all {
        Conflicts::SameWord
    } else if is_regular(offsets, lanes) && rows.any(|row| 2 * conflicts(padded(row), kind) <= all)
    {
        Conflicts::Stride
    } else {
        Conflicts::Scattered
    }
}

/// Whether the lanes go through an array by a few strides, as they do in the rows of a block.
fn is_regular(offsets: &[u32], lanes: Mask) -> bool {
    let offsets: Vec<_> = each(lanes).map(|lane| offsets[lane]).collect();
    let mut strides: Vec<_> = offsets.windows(2).map(|two| two[1].wrapping_sub(two[0])).collect();
    strides.sort_unstable();
    strides.dedup();
    strides.len() <= 3
}
