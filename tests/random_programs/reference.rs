//! An interpreter for generated programs that runs one thread at a time, from its text.
//!
//! It shares no code with warpstep and knows nothing of warps. Threads of a generated program never
//! read each other's writes, so each can run to its end, and share one image of memory.

use std::ops::ControlFlow;

use rustc_hash::FxHashMap;

use crate::generate::{INPUT_STEP, INPUT_WORDS, OUT_BYTES, OWNED_BYTES, Program};

// Every state space lies in one array of bytes.
const IN: u64 = 0;
const OUT: u64 = IN + 4 * INPUT_WORDS as u64;
const TILE: u64 = OUT + OUT_BYTES as u64;
const FRAMES: u64 = TILE + OWNED_BYTES as u64;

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
#[derive(Clone)]
struct Registers<'a>(FxHashMap<&'a str, u64>);

impl Registers<'_> {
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
    let (x, y, z) = (a as u32, b as u32, c as u32);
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

struct Machine<'a> {
    functions: &'a FxHashMap<&'a str, Vec<Line<'a>>>,
    memory: Vec<u8>,
    instructions: u64,
    /// What a call starts with: the thread's special registers, and the addresses of variables.
    names: Registers<'a>,
}

impl<'a> Machine<'a> {
    /// Continues with the function's result, or breaks if the thread exits.
    fn call(&mut self, name: &str, arguments: &[u64], depth: u64) -> ControlFlow<(), u64> {
        let code = &self.functions[name];
        let find = |label| {
            code.iter().position(|line| line.mnemonic.strip_suffix(':') == Some(label)).unwrap()
        };
        let mut registers = self.names.clone();
        registers
            .0
            .extend(["%seed", "%depth", "%in", "%out"].into_iter().zip(arguments.iter().copied()));
        registers.0.insert("frame", FRAMES + 16 * depth);
        let mut next = 0;
        while let Some(Line { guard, mnemonic, operands }) = code.get(next) {
            next += 1;
            if mnemonic.ends_with(':') {
                continue;
            }
            self.instructions += 1;
            if guard.is_some_and(|guard| registers.value(guard) == 0) {
                continue;
            }
            match mnemonic.split('.').next().unwrap() {
                "bra" => next = find(operands[0]),
                "brx" => next = find(operands[1 + registers.value(operands[0]) as usize]),
                "ret" => break,
                "exit" => return ControlFlow::Break(()),
                "bar" => {}
                "call" => {
                    let arguments: Vec<_> =
                        operands[2..].iter().map(|operand| registers.value(operand)).collect();
                    registers.0.insert(operands[0], self.call(operands[1], &arguments, depth + 1)?);
                }
                "ld" => drop(
                    registers
                        .0
                        .insert(operands[0], self.load(mnemonic, registers.address(operands[1]))),
                ),
                "st" => self.store(
                    mnemonic,
                    registers.address(operands[0]),
                    registers.value(operands[1]),
                ),
                "red" => {
                    let address = registers.address(operands[0]);
                    self.store(
                        mnemonic,
                        address,
                        self.load(mnemonic, address) + registers.value(operands[1]),
                    );
                }
                _ => {
                    let sources = [1, 2, 3]
                        .map(|at| operands.get(at).map_or(0, |operand| registers.value(operand)));
                    registers.0.insert(operands[0], compute(mnemonic, sources));
                }
            }
        }
        ControlFlow::Continue(registers.value("%result"))
    }

    fn load(&self, mnemonic: &str, address: usize) -> u64 {
        let bytes = &self.memory[address..][..size(mnemonic)];
        let value = bytes.iter().rfold(0, |all, &byte| all << 8 | u64::from(byte));
        if mnemonic.ends_with(".s8") { u64::from(value as i8 as u32) } else { value }
    }

    fn store(&mut self, mnemonic: &str, address: usize, value: u64) {
        self.memory[address..][..size(mnemonic)]
            .copy_from_slice(&value.to_le_bytes()[..size(mnemonic)]);
    }
}

fn size(mnemonic: &str) -> usize {
    mnemonic.rsplit('.').next().unwrap()[1..].parse::<usize>().unwrap() / 8
}

pub fn run(program: &Program) -> Outcome {
    let code = program.code();
    let functions = code
        .iter()
        .map(|(name, lines)| (*name, lines.iter().map(|line| parse(line)).collect()))
        .collect();
    let mut memory: Vec<_> =
        (0..INPUT_WORDS).flat_map(|at| (at * INPUT_STEP).to_le_bytes()).collect();
    memory.resize(FRAMES as usize + 1024, 0);
    let names = Registers(FxHashMap::from_iter([("in", IN), ("out", OUT), ("tile", TILE)]));
    let mut machine = Machine { functions: &functions, memory, instructions: 0, names };
    let threads = u64::from(program.threads);
    for block in 0..program.blocks.into() {
        for thread in 0..threads {
            machine.names.0.extend([
                ("%ctaid.x", block),
                ("%ntid.x", threads),
                ("%tid.x", thread),
                ("%laneid", thread % 32),
            ]);
            let _returned_or_exited = machine.call("main", &[], 0);
        }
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
