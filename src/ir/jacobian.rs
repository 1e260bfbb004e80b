//! A linear term as sparse matrices. Each solve in it becomes new variables with an equation, so nothing
//! dense is ever formed.

use super::ops::Inverted;
use super::walk::sorted;
use super::{Op, Term};
use crate::base::Result;
use crate::base::hash::Key;
use crate::sparse::{Csr, Entry, System};
use std::collections::HashMap;

/// A row with more entries gets a variable of its own, since its square would fill the system.
const LONGEST_ROW: usize = 24;
/// Likewise for an input that feeds more equations.
const LONGEST_COLUMN: usize = 8;

/// Columns are the inputs and then the variables.
struct Builder {
    inputs: usize,
    variables: usize,
    /// `variable - combination = 0`, by variable and column.
    equations: Vec<Entry>,
    log_determinant: f64,
    /// What each factorisation inverts, by its key. A power of an operator solves with one several times.
    inverted: HashMap<Key, Inverted>,
}

impl Builder {
    fn define(&mut self, left: impl Iterator<Item = Entry>, right: &Csr) -> Csr {
        let (first, column) = (self.variables as u32, (self.inputs + self.variables) as u32);
        self.equations.extend(left.map(|(row, variable, value)| (first + row, column + variable, value)));
        self.equations.extend(right.entries().map(|(row, column, value)| (first + row, column, -value)));
        self.variables += right.height();
        Csr::picking(self.inputs + self.variables, column..column + right.height() as u32)
    }

    fn shorten(&mut self, matrix: Csr) -> Csr {
        if matrix.longest_row() <= LONGEST_ROW {
            return matrix;
        }
        let (mut short, mut long) = (Csr::new(matrix.width + matrix.height()), Csr::new(matrix.width));
        for row in (0..matrix.height()).map(|at| matrix.row(at)) {
            if row.len() > LONGEST_ROW {
                short.push([((self.inputs + self.variables + long.height()) as u32, 1.0)]);
                long.push(row);
            } else {
                short.push(row);
            }
        }
        self.define((0..long.height() as u32).map(|at| (at, at, 1.0)), &long);
        short
    }

    fn matrix(&mut self, term: &Term, matrices: &HashMap<Key, Csr>) -> Result<Csr> {
        let mut factors = Vec::new();
        for (at, arg) in term.operands().iter().enumerate() {
            let Some(inner) = matrices.get(&arg.key) else { continue };
            let outer = match &term.op {
                Op::Map(func) => {
                    let partial = func.partial(term, at);
                    Csr::diagonal(partial.values()?, term.len, arg.len)
                }
                Op::Sum => Csr::picking(1, vec![0; arg.len]).transposed(),
                Op::Other(operation) => operation.matrix(term, at)?,
                _ => return Ok(inner.clone()),
            };
            factors.push((outer, inner));
        }
        let result = match &factors[..] {
            [(outer, inner)] if outer.is_diagonal() => inner.scaled_by(outer),
            _ => Csr::sum_of_products(term.len, self.inputs + self.variables, &factors),
        };
        let Op::Other(operation) = &term.op else { return Ok(self.shorten(result)) };
        let factor = term.args[0].key;
        let inverted = match self.inverted.remove(&factor) {
            Some(known) => Some(known),
            None => operation.inverted(term)?,
        };
        let Some((left, log_determinant)) = inverted else { return Ok(self.shorten(result)) };
        self.log_determinant += log_determinant;
        let variables = self.define(left.iter().copied(), &result);
        self.inverted.insert(factor, (left, log_determinant));
        Ok(variables)
    }
}

/// `observed` and `wanted` are linear in `seeds`. Each seed starts at its offset among `dimension` inputs.
pub fn system(observed: &Term, wanted: Option<&Term>, seeds: &[(Term, usize)], dimension: usize) -> Result<System> {
    let mut builder = Builder {
        inputs: dimension,
        variables: 0,
        equations: Vec::new(),
        log_determinant: 0.0,
        inverted: HashMap::new(),
    };
    let picking =
        |(seed, start): &(Term, usize)| (seed.key, Csr::picking(dimension, *start as u32..(start + seed.len) as u32));
    let mut matrices: HashMap<Key, Csr> = seeds.iter().map(picking).collect();
    let roots: Vec<Term> = [observed].into_iter().chain(wanted).cloned().collect();
    for term in sorted(&roots, |term| !term.is_known()) {
        if !term.is_known() && !matrices.contains_key(&term.key) {
            let matrix = builder.matrix(&term, &matrices)?;
            matrices.insert(term.key, matrix);
        }
    }
    let entries = |term: Option<&Term>| -> Vec<Entry> {
        term.and_then(|term| matrices.get(&term.key)).map_or(Vec::new(), |matrix| matrix.entries().collect())
    };
    let (outputs, heights) =
        ([entries(Some(observed)), entries(wanted)], [observed.len, wanted.map_or(0, |wanted| wanted.len)]);

    // Inputs that are read directly, or feed many equations, become variables as well.
    let mut uses = vec![0; dimension + builder.variables];
    builder.equations.iter().for_each(|&(_, column, _)| uses[column as usize] += 1);
    outputs.iter().flatten().for_each(|&(_, column, _)| uses[column as usize] = LONGEST_COLUMN + 1);
    let mut variable_of: Vec<Option<u32>> =
        (0..dimension).map(|_| None).chain((0..builder.variables as u32).map(Some)).collect();
    let mut sources = Vec::new();
    let mut own_equations = Vec::new();
    let mut count = builder.variables as u32;
    for input in (0..dimension).filter(|&input| uses[input] > LONGEST_COLUMN) {
        own_equations.push((count, count, 1.0));
        sources.push((input as u32, count, 1.0));
        variable_of[input] = Some(count);
        count += 1;
    }
    let mut states = builder.equations;
    states.retain_mut(|(row, column, value)| {
        let variable = variable_of[*column as usize];
        match variable {
            Some(variable) => *column = variable,
            None => sources.push((*column, *row, -*value)),
        }
        variable.is_some()
    });
    states.append(&mut own_equations);
    let count = count as usize;
    let [observed, wanted] = [0, 1].map(|at| {
        let entries: Vec<_> = outputs[at]
            .iter()
            .map(|&(row, column, value)| (row, variable_of[column as usize].unwrap_or(0), value))
            .collect();
        Csr::from_entries(heights[at], count, &entries)
    });
    let sources = Csr::from_entries(dimension, count, &sources);
    Ok(System { states, log_determinant_of_states: builder.log_determinant, sources, observed, wanted })
}
