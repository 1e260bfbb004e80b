//! A fused pointwise formula. It runs over short chunks, so that intermediate values stay in the cache.

use super::ops::{Args, Kernel, Slot};
use super::{Func, Op, Term};
use crate::base::hash::Key;
use crate::fem::Breakdown;
use crate::simd::{Buffer, dispatch, dot_with, sum_with};
use pulp::Simd;
use std::collections::HashMap;

const CHUNK: usize = 512;

#[derive(Clone, Copy, PartialEq)]
enum Operand {
    Array(usize),
    Number(usize),
    Register(usize),
}

struct Instruction {
    func: Func,
    operands: [Operand; 3],
    target: usize,
}

#[derive(Clone, Copy)]
enum Ending {
    /// The last instruction writes the output.
    Store,
    Sum(Operand),
    Dot(Operand, Operand),
}

pub struct Program {
    len: usize,
    instructions: Vec<Instruction>,
    ending: Ending,
    registers: Vec<Buffer>,
}

struct Builder<F> {
    len: usize,
    inline: F,
    leaves: Vec<Term>,
    instructions: Vec<Instruction>,
    done: HashMap<Key, Operand>,
}

impl<F: Fn(&Term) -> bool> Builder<F> {
    fn operand(&mut self, term: &Term) -> Operand {
        let term = term.bare();
        if let Some(&operand) = self.done.get(&term.key) {
            return operand;
        }
        let operand = match term.op {
            Op::Map(func) if term.len == self.len && (self.inline)(term) => self.emit(func, term),
            _ => {
                self.leaves.push(term.clone());
                if term.len == self.len {
                    Operand::Array(self.leaves.len() - 1)
                } else {
                    Operand::Number(self.leaves.len() - 1)
                }
            }
        };
        self.done.insert(term.key, operand);
        operand
    }

    fn emit(&mut self, func: Func, term: &Term) -> Operand {
        let operands = std::array::from_fn(|at| self.operand(&term.args[at.min(term.args.len() - 1)]));
        self.instructions.push(Instruction { func, operands, target: self.instructions.len() });
        Operand::Register(self.instructions.len() - 1)
    }
}

impl Program {
    /// Compiles a formula or a sum, taking in the formulas below it that `inline` accepts. Returns its arguments too.
    pub fn new(root: &Term, inline: impl Fn(&Term) -> bool) -> (Self, Vec<Term>) {
        let len = if let Op::Map(_) = root.op { root.len } else { root.args[0].len };
        let mut builder = Builder { len, inline, leaves: Vec::new(), instructions: Vec::new(), done: HashMap::new() };
        let summed = root.args[0].bare();
        let mut ending = match (&root.op, &summed.op) {
            (Op::Map(func), _) => {
                builder.emit(*func, root);
                Ending::Store
            }
            (_, Op::Map(Func::Square | Func::Mul))
                if summed.args.iter().all(|arg| arg.len == len) && (builder.inline)(summed) =>
            {
                Ending::Dot(builder.operand(&summed.args[0]), builder.operand(&summed.args[summed.args.len() - 1]))
            }
            _ => Ending::Sum(builder.operand(summed)),
        };
        let count = allocate_registers(&mut builder.instructions, &mut ending);
        (
            Self {
                len,
                instructions: builder.instructions,
                ending,
                registers: vec![Buffer::zeros(len.min(CHUNK)); count],
            },
            builder.leaves,
        )
    }
}

/// Reuses each register after its last reader, and returns how many there are.
fn allocate_registers(instructions: &mut [Instruction], ending: &mut Ending) -> usize {
    let mut results = match ending {
        Ending::Store => Vec::new(),
        Ending::Sum(a) => vec![a],
        Ending::Dot(a, b) => vec![a, b],
    };
    let mut last_reader = vec![0; instructions.len()];
    let reads =
        instructions.iter().enumerate().flat_map(|(at, instruction)| instruction.operands.map(|operand| (at, operand)));
    for (at, operand) in reads.chain(results.iter().map(|operand| (usize::MAX, **operand))) {
        if let Operand::Register(value) = operand {
            last_reader[value] = at;
        }
    }
    let (mut home, mut free, mut count) = (Vec::new(), Vec::new(), 0);
    for (at, instruction) in instructions.iter_mut().enumerate() {
        instruction.target = free.pop().unwrap_or(count);
        count = count.max(instruction.target + 1);
        home.push(instruction.target);
        for operand in &mut instruction.operands {
            if let Operand::Register(value) = operand {
                free.extend((last_reader[*value] == at && !free.contains(&home[*value])).then_some(home[*value]));
                *value = home[*value];
            }
        }
    }
    for operand in &mut results {
        if let Operand::Register(value) = operand {
            *value = home[*value];
        }
    }
    count
}

impl Kernel for Program {
    fn run(&mut self, args: &Args, out: &mut Slot) -> Result<(), Breakdown> {
        dispatch!(execute(self, args, &mut out.values));
        Ok(())
    }
}

#[inline(always)]
fn fetch<'a>(operand: Operand, args: &'a Args, registers: &'a [Buffer], start: usize, count: usize) -> &'a [f64] {
    match operand {
        Operand::Array(at) => &args.values(at)[start..start + count],
        Operand::Number(at) => args.values(at),
        Operand::Register(at) => &registers[at][..count],
    }
}

#[inline(always)]
fn execute<S: Simd>(simd: S, program: &mut Program, args: &Args, out: &mut [f64]) {
    let (mut total, registers) = (0.0, &mut program.registers[..]);
    for start in (0..program.len).step_by(CHUNK) {
        let count = CHUNK.min(program.len - start);
        for (at, instruction) in program.instructions.iter().enumerate() {
            let mut register = std::mem::take(&mut registers[instruction.target]);
            let is_output = matches!(program.ending, Ending::Store) && at + 1 == program.instructions.len();
            let target = if is_output { &mut out[start..start + count] } else { &mut register[..count] };
            let [a, b, c] = instruction.operands;
            let operands = [
                fetch(a, args, registers, start, count),
                fetch(b, args, registers, start, count),
                fetch(c, args, registers, start, count),
            ];
            perform::<S>(instruction.func, operands, target);
            registers[instruction.target] = register;
        }
        total += match program.ending {
            Ending::Store => 0.0,
            Ending::Sum(a) => sum_with(simd, fetch(a, args, registers, start, count)),
            Ending::Dot(a, b) => {
                dot_with(simd, fetch(a, args, registers, start, count), fetch(b, args, registers, start, count))
            }
        };
    }
    if !matches!(program.ending, Ending::Store) {
        out[0] = total;
    }
}

#[inline(always)]
fn perform<S: Simd>(func: Func, operands: [&[f64]; 3], target: &mut [f64]) {
    let [a, b, _] = operands;
    macro_rules! loops {
        (unary $($unary:ident)*, binary $($binary:ident)*) => {
            match func {
                $(Func::$unary => for (target, &a) in target.iter_mut().zip(a) {
                    *target = Func::$unary.apply::<S>([a, 0.0, 0.0]);
                },)*
                $(Func::$binary => binary::<S>(Func::$binary, a, b, target),)*
                _ => one_by_one(func, operands, target),
            }
        };
    }
    loops!(unary Neg Abs Sign Square Sqrt Exp Log Logistic Softplus Positive, binary Add Sub Mul Div Chain Min Max Less LessOrEqual Equal)
}

#[inline(always)]
fn binary<S: Simd>(func: Func, a: &[f64], b: &[f64], target: &mut [f64]) {
    match (a, b) {
        (&[a], _) => {
            for (target, &b) in target.iter_mut().zip(b) {
                *target = func.apply::<S>([a, b, 0.0]);
            }
        }
        (_, &[b]) => {
            for (target, &a) in target.iter_mut().zip(a) {
                *target = func.apply::<S>([a, b, 0.0]);
            }
        }
        _ => {
            for (target, (&a, &b)) in target.iter_mut().zip(a.iter().zip(b)) {
                *target = func.apply::<S>([a, b, 0.0]);
            }
        }
    }
}

#[inline(never)]
fn one_by_one(func: Func, operands: [&[f64]; 3], target: &mut [f64]) {
    for (at, target) in target.iter_mut().enumerate() {
        *target = func.apply::<pulp::Scalar>(operands.map(|values| values[at.min(values.len() - 1)]));
    }
}
