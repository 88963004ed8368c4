//! Undefined values on their way into and out of functions.

use warpstep_isa::lanes::{Mask, WARP, each};

use super::Visit;
use crate::engine::{Change, Pc};
use crate::ir::{
    Call, Callee, Detail, FunctionId, Parameter, Passed, RegisterId, Value, VariableId,
};
use crate::tools::check::shadow::{DEFINED, Origin, Taint, UNWRITTEN};

/// One lane's argument or result.
#[derive(Clone, Copy)]
enum Slot {
    /// In the function that holds this instruction.
    Register(Pc, RegisterId),
    /// In the frame that starts here.
    Memory(VariableId, u32),
    Constant,
}

impl<'a> Visit<'a> {
    fn call_at(&self, pc: Pc) -> Option<&'a Call> {
        match &self.step.launch.instruction(pc).detail {
            Detail::Call(call) => Some(call),
            _ => None,
        }
    }

    fn frame_of(&mut self, lane: usize) -> u32 {
        self.warp.frames.resize(WARP, Vec::new());
        self.warp.frames[lane].last().map_or(0, |(_, start)| *start)
    }

    fn caller_slot(&mut self, pc: Pc, passed: Passed, is_result: bool, lane: usize) -> Slot {
        let instruction = self.step.launch.instruction(pc);
        let register = match passed {
            Passed::Memory(id) => return Slot::Memory(id, self.frame_of(lane)),
            Passed::Operand(index) if is_result => instruction.writes[index].register,
            Passed::Operand(index) => instruction.reads[index].value.register(),
        };
        register.map_or(Slot::Constant, |id| Slot::Register(pc, id))
    }

    fn callee_slot(&self, function: FunctionId, parameter: Parameter, frame: u32) -> Slot {
        match (parameter, self.step.launch.pc(function, 0)) {
            (Parameter::Register(id), Some(entry)) => Slot::Register(entry, id),
            (Parameter::Memory(id), _) => Slot::Memory(id, frame),
            _ => Slot::Constant,
        }
    }

    fn bytes(&mut self, id: VariableId, frame: u32, lane: usize) -> &mut [Origin] {
        let variable = self.step.launch.module.variable(id);
        let start = (frame + variable.offset) as usize;
        self.warp.stack(lane, start..start + variable.bytes.unwrap_or(0) as usize)
    }

    fn take(&mut self, slot: Slot, lane: usize) -> Vec<Origin> {
        match slot {
            Slot::Register(pc, id) => {
                vec![self.read(pc, Value::Register(id), 1 << lane).whole_origin(lane); 8]
            }
            Slot::Memory(id, frame) => self.bytes(id, frame, lane).to_vec(),
            Slot::Constant => vec![DEFINED; 8],
        }
    }

    fn put(&mut self, slot: Slot, lane: usize, bytes: &[Origin]) {
        match slot {
            Slot::Register(pc, id) => self.register(pc, id).set(
                lane,
                bytes.iter().copied().max().unwrap_or(DEFINED),
                false,
            ),
            Slot::Memory(id, frame) => {
                self.bytes(id, frame, lane).iter_mut().zip(bytes).for_each(|(to, from)| *to = *from)
            }
            Slot::Constant => {}
        }
    }

    fn registers_of(&mut self, function: FunctionId) -> &mut [Taint] {
        let count = self.step.launch.module.function(function).registers.len();
        &mut self.warp.registers[self.state.code.first_registers[&function]..][..count]
    }

    pub(super) fn call(&mut self, reads: &[Taint]) {
        let step = self.step;
        let Some(call) = self.call_at(step.pc) else { return };
        if let (Callee::Indirect, Some(pointer)) = (call.callee, reads.last()) {
            self.report(pointer, "a call depends on");
        } else if matches!(call.callee, Callee::Vprintf | Callee::Malloc | Callee::Free) {
            if call.callee != Callee::Vprintf {
                let mut given = Taint::default();
                for lane in each(step.executed) {
                    let slot = self.caller_slot(step.pc, call.arguments[0], false, lane);
                    let origin = self.take(slot, lane).into_iter().min().unwrap_or(DEFINED);
                    given.set(lane, if origin == UNWRITTEN { DEFINED } else { origin }, false);
                }
                self.report(&given, "`malloc` or `free` is given");
            }
            for access in step.accesses {
                let mut printed = Taint::default();
                self.load(access, 0, access.bytes, &mut printed);
                self.report(&printed, "printf prints");
            }
            for (lane, &result) in each(step.executed)
                .flat_map(|lane| call.results.iter().map(move |result| (lane, result)))
            {
                let slot = self.caller_slot(step.pc, result, true, lane);
                self.put(slot, lane, &[DEFINED; 8]);
            }
        }
        for change in step.changes {
            let &Change::Called { function, lanes, frame } = change else { continue };
            for lane in each(lanes) {
                let take = |&passed| {
                    let slot = self.caller_slot(step.pc, passed, false, lane);
                    self.take(slot, lane)
                };
                let arguments: Vec<_> = call.arguments.iter().map(take).collect();
                self.frame_of(lane);
                self.warp.frames[lane].push((function, frame));
                self.registers_of(function)
                    .iter_mut()
                    .for_each(|taint| taint.set(lane, UNWRITTEN, false));
                for (&parameter, bytes) in
                    step.launch.module.function(function).parameters.iter().zip(arguments)
                {
                    self.put(self.callee_slot(function, parameter, frame), lane, &bytes);
                }
            }
        }
    }

    pub(super) fn ret(&mut self, function: FunctionId, lanes: Mask, call_pc: Pc, frame: u32) {
        let Some(call) = self.call_at(call_pc) else { return };
        for lane in each(lanes) {
            let declared = &self.step.launch.module.function(function).results;
            let results: Vec<_> = declared
                .iter()
                .map(|&result| self.take(self.callee_slot(function, result, frame), lane))
                .collect();
            self.warp.frames[lane].pop();
            self.warp
                .stacks
                .iter_mut()
                .skip(lane)
                .take(1)
                .for_each(|stack| stack.truncate(frame as usize));
            // If the call was recursive these are now the caller's, which are given the benefit of the doubt.
            self.registers_of(function).iter_mut().for_each(|taint| taint.clear(1 << lane));
            for (&passed, bytes) in call.results.iter().zip(results) {
                let slot = self.caller_slot(call_pc, passed, true, lane);
                self.put(slot, lane, &bytes);
            }
        }
    }
}
