//! An interpreter for generated programs that runs one thread at a time, from its text.
//!
//! It shares no code with warpstep and knows nothing of divergence. Threads of a generated program
//! exchange values only at votes, shuffles and barriers, so each can run alone up to the next.

use rustc_hash::FxHashMap;

use super::generate::{INPUT_STEP, INPUT_WORDS, OUT_BYTES, Program, TILE_BYTES};

// Every state space lies in one array of bytes.
const IN: u64 = 0;
const OUT: u64 = IN + 4 * INPUT_WORDS as u64;
const TILE: u64 = OUT + OUT_BYTES as u64;
const FRAMES: u64 = TILE + TILE_BYTES as u64;
/// Of one thread: 16 bytes for each call that is under way.
const STACK_BYTES: u64 = 64;

pub struct Outcome {
    pub out: Vec<u32>,
    pub instructions: u64,
}

struct Line<'a> {
    guard: Option<&'a str>,
    /// Or a label, with its colon.
    mnemonic: &'a str,
    operands: Vec<&'a str>,
}

fn parse(text: &str) -> Line<'_> {
    let (guard, text) = match text.strip_prefix('@').and_then(|text| text.split_once(' ')) {
        Some((guard, text)) => (Some(guard), text),
        None => (None, text),
    };
    let (mnemonic, operands) = text.split_once(' ').unwrap_or((text, ""));
    let operands = operands
        .split(',')
        .map(|operand| operand.trim_matches(|c| " ()[]{}".contains(c)))
        .collect();
    Line { guard, mnemonic, operands }
}

/// Reading a register that is not set panics, which would be a fault of the generator.
struct Registers<'a>(FxHashMap<&'a str, u64>);

impl<'a> Registers<'a> {
    fn set(&mut self, register: &'a str, value: u64) {
        self.0.insert(register, value);
    }

    /// The values of up to three operands, then zeros.
    fn three(&self, operands: &[&str]) -> [u64; 3] {
        [0, 1, 2].map(|at| operands.get(at).map_or(0, |operand| self.value(operand)))
    }

    fn value(&self, operand: &str) -> u64 {
        match operand.as_bytes()[0] {
            b'!' => self.value(&operand[1..]) ^ 1,
            b'0'..=b'9' | b'-' => {
                operand.parse().unwrap_or_else(|_| operand.parse::<f32>().unwrap().to_bits().into())
            }
            _ => self.0[operand],
        }
    }

    fn address(&self, operand: &str) -> usize {
        operand
            .split(" + ")
            .map(|term| term.split('*').map(|factor| self.value(factor)).product::<u64>())
            .sum::<u64>() as usize
    }
}

fn compute(mnemonic: &str, [a, b, c]: [u64; 3]) -> u64 {
    let x = a as u32;
    let y = b as u32;
    let z = c as u32;
    let [p, q, r] = [x, y, z].map(f32::from_bits);
    let narrow = match mnemonic {
        "mov.u64" | "cvt.u64.u32" => return a,
        "cvt.s64.s32" => return x as i32 as u64,
        "add.u64" => return a.wrapping_add(b),
        "sub.u64" => return a.wrapping_sub(b),
        "mul.lo.u64" | "mul.wide.u32" => return a.wrapping_mul(b),
        "mul.wide.s32" => return (i64::from(x as i32) * i64::from(y as i32)) as u64,
        "xor.b64" => return a ^ b,
        "shl.b64" => return a.unbounded_shl(y),
        "shr.u64" => return a.unbounded_shr(y),
        "shr.s64" => return (a as i64).unbounded_shr(y) as u64,
        "mov.u32" | "mov.f32" | "cvt.u32.u64" => x,
        "exch.b32" => y,
        "cas.b32" if x == y => z,
        "cas.b32" => x,
        "add.u32" => x.wrapping_add(y),
        "sub.u32" => x.wrapping_sub(y),
        "mul.lo.u32" => x.wrapping_mul(y),
        "mul.hi.u32" => ((a * b) >> 32) as u32,
        "mad.lo.u32" => x.wrapping_mul(y).wrapping_add(z),
        "div.u32" => x / y,
        "rem.u32" => x % y,
        "min.s32" => (x as i32).min(y as i32) as u32,
        "max.u32" => x.max(y),
        "and.b32" | "and.pred" => x & y,
        "or.b32" | "or.pred" => x | y,
        "xor.b32" | "xor.pred" => x ^ y,
        "shl.b32" => x.unbounded_shl(y),
        "shr.u32" => x.unbounded_shr(y),
        "shr.s32" => (x as i32).unbounded_shr(y) as u32,
        "selp.u32" => [y, x][z as usize],
        "add.rn.f32" => (p + q).to_bits(),
        "sub.rn.f32" => (p - q).to_bits(),
        "mul.rn.f32" => (p * q).to_bits(),
        "div.rn.f32" => (p / q).to_bits(),
        "fma.rn.f32" => p.mul_add(q, r).to_bits(),
        "min.f32" => p.min(q).to_bits(),
        "cvt.rn.f32.s32" => (x as i32 as f32).to_bits(),
        "cvt.rzi.s32.f32" => p as i32 as u32,
        "setp.eq.u32" | "setp.eq.s32" => (x == y).into(),
        "setp.ne.u32" | "setp.ne.s32" => (x != y).into(),
        "setp.lt.u32" | "setp.lt.u64" => (a < b).into(),
        "setp.ge.u32" => (x >= y).into(),
        "setp.lt.s32" => ((x as i32) < y as i32).into(),
        "setp.ge.s32" => (x as i32 >= y as i32).into(),
        "setp.lt.f32" => (p < q).into(),
        _ => panic!("the reference does not know {mnemonic}"),
    };
    narrow.into()
}

/// A function that a thread is in.
struct Call<'a> {
    code: &'a [Line<'a>],
    next: usize,
    registers: Registers<'a>,
}

enum Stop {
    Returned(u64),
    Exited,
    /// At a vote, a shuffle or a barrier, which only the kernel has.
    Waits,
}

struct Machine<'a> {
    functions: &'a FxHashMap<&'a str, Vec<Line<'a>>>,
    memory: Vec<u8>,
    instructions: u64,
    warp_size: u64,
}

impl<'a> Machine<'a> {
    fn run_block(&mut self, block: u64, threads: u64) {
        let warp_size = self.warp_size;
        let start = |thread: u64| {
            let names = [
                ("in", IN),
                ("out", OUT),
                ("tile", TILE),
                ("frame", FRAMES + STACK_BYTES * thread),
                ("%ctaid.x", block),
                ("%ntid.x", threads),
                ("%tid.x", thread),
                ("%laneid", thread % warp_size),
                ("WARP_SZ-1", warp_size - 1),
            ];
            let registers = Registers(FxHashMap::from_iter(names));
            Call { code: &self.functions["main"], next: 0, registers }
        };
        let mut waiting: Vec<_> = (0..threads).map(start).collect();
        waiting.retain_mut(|thread| matches!(self.resume(thread), Stop::Waits));
        // No branch goes back past a meeting, so all who will come to the earliest one are there.
        while let Some(earliest) = waiting.iter().map(|thread| thread.next).min() {
            let mut met: Vec<_> = waiting.iter_mut().filter(|it| it.next == earliest).collect();
            let warp_of = |thread: &Call| thread.registers.value("%tid.x") / warp_size;
            met.chunk_by_mut(|a, b| warp_of(a) == warp_of(b)).for_each(exchange);
            waiting.retain_mut(|it| it.next != earliest || matches!(self.resume(it), Stop::Waits));
        }
    }

    fn resume(&mut self, call: &mut Call<'a>) -> Stop {
        let Call { code, next, registers } = call;
        let find = |label| {
            code.iter().position(|line| line.mnemonic.strip_suffix(':') == Some(label)).unwrap()
        };
        while let Some(line @ Line { guard, mnemonic, operands }) = code.get(*next) {
            *next += 1;
            if mnemonic.ends_with(':') {
                continue;
            }
            self.instructions += 1;
            if guard.is_some_and(|guard| registers.value(guard) == 0) {
                continue;
            }
            match mnemonic.split('.').next().unwrap() {
                "bra" => *next = find(operands[0]),
                "brx" => *next = find(operands[1 + registers.value(operands[0]) as usize]),
                "ret" => break,
                "exit" => return Stop::Exited,
                "bar" | "vote" | "shfl" => return Stop::Waits,
                "call" => match self.call(operands[1], &operands[2..], registers) {
                    Stop::Returned(result) => registers.set(operands[0], result),
                    Stop::Exited => return Stop::Exited,
                    Stop::Waits => unreachable!("a function has no meeting"),
                },
                "ld" | "st" => self.transfer(line, registers),
                "atom" | "red" => self.update(line, registers),
                _ => registers.set(operands[0], compute(mnemonic, registers.three(&operands[1..]))),
            }
        }
        Stop::Returned(registers.value("%result"))
    }

    fn call(&mut self, name: &str, arguments: &[&str], caller: &Registers<'a>) -> Stop {
        let mut registers = Registers(FxHashMap::default());
        for name in ["tile", "%ctaid.x", "%ntid.x", "%tid.x", "%laneid"] {
            registers.set(name, caller.value(name));
        }
        registers.set("frame", caller.value("frame") + 16);
        for (name, argument) in ["%seed", "%depth", "%in", "%out"].into_iter().zip(arguments) {
            registers.set(name, caller.value(argument));
        }
        self.resume(&mut Call { code: &self.functions[name], next: 0, registers })
    }

    /// A load or a store, of one value or of a vector.
    fn transfer(
        &mut self,
        Line { mnemonic, operands, .. }: &Line<'a>,
        registers: &mut Registers<'a>,
    ) {
        let is_load = mnemonic.starts_with("ld");
        let (address, values) =
            if is_load { operands.split_last() } else { operands.split_first() }.unwrap();
        let addresses = (registers.address(address)..).step_by(size(mnemonic));
        for (value, address) in values.iter().zip(addresses) {
            if is_load {
                registers.set(value, self.load(mnemonic, address));
            } else {
                self.store(mnemonic, address, registers.value(value));
            }
        }
    }

    /// `atom`, which gives the old value, or `red`, which does not.
    fn update(
        &mut self,
        Line { mnemonic, operands, .. }: &Line<'a>,
        registers: &mut Registers<'a>,
    ) {
        let (result, operands) = operands.split_at(mnemonic.starts_with("atom").into());
        let address = registers.address(operands[0]);
        let old = self.load(mnemonic, address);
        let [b, c, _] = registers.three(&operands[1..]);
        let operation = mnemonic.splitn(3, '.').last().unwrap();
        self.store(mnemonic, address, compute(operation, [old, b, c]));
        if let [result] = result {
            registers.set(result, old);
        }
    }

    fn load(&self, mnemonic: &str, address: usize) -> u64 {
        let bytes = &self.memory[address..][..size(mnemonic)];
        let value = bytes.iter().rfold(0, |all, &byte| all << 8 | u64::from(byte));
        match mnemonic.rsplit('.').next().unwrap() {
            "s8" => u64::from(value as i8 as u32),
            "s16" => u64::from(value as i16 as u32),
            _ => value,
        }
    }

    fn store(&mut self, mnemonic: &str, address: usize, value: u64) {
        self.memory[address..][..size(mnemonic)]
            .copy_from_slice(&value.to_le_bytes()[..size(mnemonic)]);
    }
}

fn size(mnemonic: &str) -> usize {
    mnemonic.rsplit('.').next().unwrap()[1..].parse::<usize>().unwrap() / 8
}

/// Carries out the vote or the shuffle that these threads of one warp have met at.
fn exchange(lanes: &mut [&mut Call]) {
    let Line { mnemonic, operands, .. } = &lanes[0].code[lanes[0].next - 1];
    if mnemonic.starts_with("bar") {
        return;
    }
    let offer = |it: &&mut Call| (it.registers.value("%laneid"), it.registers.value(operands[1]));
    let offers: FxHashMap<_, _> = lanes.iter().map(offer).collect();
    let ayes = offers.values().filter(|&&vote| vote != 0).count();
    for Call { registers, .. } in lanes.iter_mut().map(|thread| &mut **thread) {
        let own = registers.value("%laneid");
        let by = registers.value(operands[2]);
        // A generated program drops what comes from a lane that is not there.
        let from = |lane: u64| offers.get(&lane).copied().unwrap_or(0);
        let result = match mnemonic.split('.').nth(2).unwrap() {
            "ballot" => offers.iter().map(|(lane, vote)| vote << lane).sum(),
            "any" => (ayes > 0).into(),
            "all" => (ayes == offers.len()).into(),
            "uni" => (ayes == 0 || ayes == offers.len()).into(),
            "idx" => from(by),
            "bfly" => from(own ^ by),
            "down" => from(own + by),
            "up" => from(own.wrapping_sub(by)),
            _ => panic!("the reference does not know {mnemonic}"),
        };
        registers.set(operands[0], result);
    }
}

pub fn run(program: &Program, warp_size: u64) -> Outcome {
    let code = program.code();
    let functions = code
        .iter()
        .map(|(name, lines)| (*name, lines.iter().map(|line| parse(line)).collect()))
        .collect();
    let mut memory: Vec<_> =
        (0..INPUT_WORDS).flat_map(|at| (at * INPUT_STEP).to_le_bytes()).collect();
    let threads = u64::from(program.threads);
    memory.resize((FRAMES + STACK_BYTES * threads) as usize, 0);
    let mut machine = Machine { functions: &functions, memory, instructions: 0, warp_size };
    for block in 0..program.blocks.into() {
        machine.run_block(block, threads);
    }
    let out = machine.memory[OUT as usize..TILE as usize]
        .as_chunks()
        .0
        .iter()
        .copied()
        .map(u32::from_le_bytes)
        .collect();
    Outcome { out, instructions: machine.instructions }
}
