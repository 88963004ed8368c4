//! Undefined values on their way through memory.

use warpstep_isa::lanes::each;
use warpstep_isa::{Action, AtomicOperation};

use super::{Cause, Visit};
use crate::engine::{Access, AccessKind, BufferId, Target};
use crate::tools::check::shadow::{DEFINED, Origin, Taint, UNWRITTEN};
use crate::tools::check::written;

impl Visit<'_> {
    /// Which of a buffer's bytes are written; `None` if all are.
    pub(super) fn global_flags(&mut self, id: BufferId) -> Option<&mut [bool]> {
        self.state.written.as_mut()?.flags_mut(self.step.memory, id)
    }

    /// Takes in accesses that store defined values, unless they load an undefined one.
    pub(super) fn transfer_if_defined(&mut self) -> bool {
        self.step.accesses.iter().all(|access| {
            let is_store = access.kind == AccessKind::Store;
            let flags = match access.target {
                Target::Shared(_) => Some(&mut self.shared.is_defined[..]),
                Target::Buffer(id) => self.global_flags(id),
                Target::Parameters => None,
                Target::Local => {
                    return each(access.lanes).all(|lane| {
                        let start = access.offsets[lane] as usize;
                        let bytes = self.warp.stack(lane, start..start + access.bytes as usize);
                        if is_store {
                            bytes.fill(DEFINED);
                        }
                        bytes.iter().all(|&origin| origin == DEFINED)
                    });
                }
            };
            match flags {
                Some(flags) if is_store => written::set(flags, access),
                Some(flags) => return written::are_set(flags, access),
                None => {}
            }
            true
        })
    }

    /// The state of `size` bytes, `skipped` bytes into what each lane of an access covers.
    pub(super) fn load(&mut self, access: &Access, skipped: u32, size: u32, into: &mut Taint) {
        if matches!(access.target, Target::Buffer(id) if self.step.memory.buffer(id).initialized) {
            return;
        }
        let mut is_padded = None;
        for lane in each(access.lanes) {
            let offset = access.offsets[lane] + skipped;
            let range = offset as usize..(offset + size) as usize;
            let (origin, partly) = match access.target {
                Target::Shared(_) => summary(range.map(|byte| self.shared.origin(byte))),
                Target::Local => summary(self.warp.stack(lane, range).iter().copied()),
                Target::Buffer(id) => match self.global_flags(id).map(|bytes| &bytes[range]) {
                    Some(bytes) if bytes.contains(&false) => (UNWRITTEN, bytes.contains(&true)),
                    _ => continue,
                },
                Target::Parameters => return,
            };
            match origin {
                DEFINED => {}
                UNWRITTEN => {
                    let calls = self.warp.frames.get(lane).into_iter().flatten().copied();
                    let frame = ([(self.step.launch.config.kernel, 0)].into_iter().chain(calls))
                        .rfind(|(_, start)| *start <= offset)
                        .filter(|_| access.target == Target::Local);
                    let may_be_padding = *is_padded.get_or_insert_with(|| {
                        let is_declared =
                            |(function, start)| self.is_declared_padding(function, offset - start);
                        frame.is_some_and(is_declared) || self.reads_padding(access, skipped, size)
                    });
                    let cause = Cause::Memory {
                        frame,
                        target: access.target,
                        offset,
                        bytes: size,
                        may_be_padding,
                    };
                    into.set(lane, self.new_origin(self.step.pc, lane, cause), partly)
                }
                copied => into.set(lane, copied, partly),
            }
        }
    }

    /// A global store is reported, and then counts as defined, so that one mistake is one finding.
    /// Padding stays undefined instead, and is reported only if it is used.
    fn store(&mut self, access: &Access, skipped: u32, size: u32, taint: &Taint) {
        let range = |lane: usize| {
            (access.offsets[lane] + skipped) as usize
                ..(access.offsets[lane] + skipped + size) as usize
        };
        let lanes = each(access.lanes);
        match access.target {
            Target::Shared(_) => {
                lanes.for_each(|lane| self.shared.fill(range(lane), taint.whole_origin(lane)))
            }
            Target::Local => lanes
                .for_each(|lane| self.warp.stack(lane, range(lane)).fill(taint.whole_origin(lane))),
            Target::Buffer(id) => {
                let mut stored = Taint::default();
                let memory = self.step.memory;
                let mut padding = self.copied_padding(taint);
                match &mut self.state.written {
                    Some(written) => lanes.for_each(|lane| match padding >> lane & 1 {
                        0 => written.define(memory, id, range(lane)),
                        _ => written.undefine(memory, id, range(lane)),
                    }),
                    // With nowhere to note that padding stays undefined, it cannot be let through.
                    None if !memory.buffer(id).initialized => padding = 0,
                    None => {}
                }
                stored.assign(taint, access.lanes & !padding);
                self.report(&stored, "global memory is given");
            }
            Target::Parameters => {}
        }
    }

    /// Each store of an asynchronous copy follows the loads of its bytes.
    pub(super) fn copy(&mut self) {
        let mut copied = Taint::default();
        for access in self.step.accesses {
            match access.kind {
                AccessKind::Load => self.load(access, 0, access.bytes, &mut copied),
                AccessKind::Store => {
                    self.store(access, 0, access.bytes, &copied);
                    copied.clear(access.lanes);
                }
                AccessKind::Atomic => {}
            }
        }
    }

    /// Shared memory may still hold the mbarrier of an earlier block, so the engine cannot always
    /// tell that this one has not been set up.
    pub(super) fn mbarrier(&mut self) {
        let step = self.step;
        let mut found = Taint::default();
        for access in step.accesses {
            match access.kind {
                AccessKind::Store => self.store(access, 0, access.bytes, &Taint::default()),
                _ => self.load(access, 0, access.bytes, &mut found),
            }
        }
        self.report(&found, "an mbarrier holds");
        self.write_all(step.pc, &Taint::default(), step.executed);
    }

    /// `reads` is empty if all are defined.
    pub(super) fn transfer(&mut self, reads: &[Taint]) {
        let step = self.step;
        let instruction = self.step.instruction();
        let defined = Taint::default();
        let size = instruction
            .writes
            .first()
            .map_or_else(|| instruction.reads[0].ty, |write| write.ty)
            .bytes();
        let elements = if instruction.writes.is_empty() {
            instruction.reads.len()
        } else {
            instruction.writes.len()
        };
        let replaces = || matches!(instruction.action(), Action::Atomic(atomic) if atomic.operation == AtomicOperation::Exch);
        for element in 0..elements {
            let skipped = element as u32 * size;
            let mut loaded = Taint::default();
            // A compiler fills a struct's padding from a register that it never wrote.
            let is_padding = |read: &&Taint| {
                let from_register = |lane| {
                    matches!(
                        self.state.sources[read.origin(lane) as usize].cause,
                        Cause::Register(_)
                    )
                };
                elements > 1
                    && each(read.lanes).all(from_register)
                    && reads.iter().any(|other| other.lanes == 0)
            };
            let given = reads.get(element).filter(|read| !is_padding(read)).unwrap_or(&defined);
            for access in step.accesses {
                if access.kind != AccessKind::Store {
                    self.load(access, skipped, size, &mut loaded);
                }
                if access.kind != AccessKind::Load {
                    let mut stored = given.clone();
                    stored.spread(
                        &loaded,
                        if loaded.any() == 0 || replaces() { 0 } else { access.lanes },
                    );
                    self.store(access, skipped, size, &stored);
                }
            }
            if let Some(id) = instruction.writes.get(element).and_then(|write| write.register) {
                self.register(step.pc, id).assign(&loaded, step.executed);
            }
        }
    }

    /// Matrix loads are undefined only if all that they read is: tiles are often padded.
    pub(super) fn matrices(&mut self) {
        let step = self.step;
        let mut loaded = Taint::default();
        let mut is_defined = false;
        if !matches!(step.instruction().action(), Action::MatrixRows(_) | Action::Fragment(_)) {
            return;
        }
        for access in step.accesses {
            if access.kind == AccessKind::Store {
                self.store(access, 0, access.bytes, &Taint::default());
            } else {
                loaded.clear(access.lanes);
                self.load(access, 0, access.bytes, &mut loaded);
                is_defined |= access.lanes & !loaded.lanes != 0;
            }
        }
        let origin = each(loaded.lanes)
            .next()
            .filter(|_| !is_defined)
            .map_or(DEFINED, |lane| loaded.origin(lane));
        each(step.executed).for_each(|lane| loaded.set(lane, origin, false));
        self.write_all(step.pc, &loaded, step.executed);
    }
}

/// The earliest origin among some bytes, and whether any of them is defined.
fn summary(bytes: impl Iterator<Item = Origin>) -> (Origin, bool) {
    bytes.fold((DEFINED, false), |(first, any), byte| (first.min(byte), any || byte == DEFINED))
}
