//! The solve with a power between zero and one.

use super::{Elliptic, Factorise, Kernel, Operation, kernel};
use crate::base::Result;
use crate::base::hash::{Key, key, key_of_numbers};
use crate::fem::{Fraction, TaperedMass};
use crate::ir::linearity::Degree;
use crate::ir::walk::sorted;
use crate::ir::{Term, derive};
use crate::rational::Ladder;
use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

/// Arguments: the three coefficients and the load.
#[derive(Clone)]
pub struct FractionalSolve {
    pub on: Factorise,
    pub ladder: Arc<Ladder>,
    /// With its key.
    mass: Option<(Arc<TaperedMass>, Key)>,
    /// Enough for a preconditioner.
    coarse: Arc<OnceLock<Arc<Ladder>>>,
}

const COARSE_TOLERANCE: f64 = 0.02;

impl Elliptic {
    pub fn solve_fraction(&self, power: f64, tolerance: f64, load: &Term) -> Term {
        self.solve_fraction_against(None, power, tolerance, load)
    }

    pub fn solve_fraction_against(
        &self,
        mass: Option<Arc<TaperedMass>>,
        power: f64,
        tolerance: f64,
        load: &Term,
    ) -> Term {
        let nodes = self.on.space.mesh.nodes;
        let operation = FractionalSolve {
            on: self.on.clone(),
            ladder: Arc::new(Ladder::new(power, tolerance)),
            mass: mass.map(|mass| (mass.clone(), key_of_numbers(&mass.diagonal))),
            coarse: Arc::default(),
        };
        Term::apply(operation, [&self.coefficients[..], &[load.spread(nodes)]].concat(), nodes)
    }
}

impl FractionalSolve {
    fn operator(&self, term: &Term) -> Elliptic {
        Elliptic { on: self.on.clone(), coefficients: std::array::from_fn(|at| term.args[at].clone()) }
    }

    fn fraction(&self, ladder: &Arc<Ladder>) -> Fraction {
        Fraction::new(self.on.space.clone(), ladder.clone()).against(self.mass.as_ref().map(|(mass, _)| mass.clone()))
    }

    fn solver(&self, term: &Term) -> Result<Fraction> {
        let mut fraction = self.fraction(&self.ladder);
        if !term.is_known() && term.args[..3].iter().all(Term::is_known) {
            fraction.keep(self.operator(term).known()?)?;
        }
        Ok(fraction)
    }

    /// The sum of ordinary solves that it comes to, for coefficients whose values are known.
    fn expanded(&self, term: &Term, coarse: bool) -> Result<Term> {
        let rough = || Arc::new(Ladder::new(self.ladder.power, COARSE_TOLERANCE));
        let (operator, ladder) =
            (self.operator(term), if coarse { self.coarse.get_or_init(rough) } else { &self.ladder });
        let [diffusion, reaction, diagonal] = &operator.coefficients;
        let [density, excess] = match &self.mass {
            Some((mass, _)) => [mass.density_beside(reaction.len), &mass.diagonal].map(Term::constant),
            None => [1.0, 0.0].map(Term::number),
        };
        let solves = self.fraction(ladder).terms(operator.known()?)?.to_vec().into_iter().map(|part| {
            let coefficients = [
                part.scale * diffusion,
                part.shift * &density + part.scale * reaction,
                part.shift * &excess + part.scale * diagonal,
            ];
            part.weight * Elliptic { on: self.on.clone(), coefficients }.solve(&term.args[3])
        });
        Ok(Term::total(solves))
    }
}

/// Writes out every fractional solve in a term whose values are known.
pub fn expand_fractions(root: &Term, coarse: bool) -> Result<Term> {
    let mut rebuilt: HashMap<Key, Term> = HashMap::new();
    for term in sorted(std::slice::from_ref(root), |_| true) {
        let new = term.with_args(term.args.iter().map(|arg| rebuilt.get(&arg.key).unwrap_or(arg).clone()).collect());
        let new =
            new.operation::<FractionalSolve>().map_or(Ok(new.clone()), |fraction| fraction.expanded(&new, coarse))?;
        rebuilt.insert(term.key, new);
    }
    Ok(rebuilt[&root.key].clone())
}

impl Operation for FractionalSolve {
    fn label(&self) -> String {
        format!("solve_power_{}", crate::base::text::number(self.ladder.power))
    }

    fn key(&self) -> Key {
        let mass = self.mass.as_ref().map(|(_, key)| key);
        key((self.on.key(), self.ladder.power.to_bits(), self.ladder.tolerance.to_bits(), mass))
    }

    fn kernel(&self, term: &Term) -> Result<Box<dyn Kernel>> {
        let (on, mut fraction) = (self.on.clone(), self.solver(term)?);
        kernel(move |args, out| fraction.solve(on.coefficients(args, 0), args.values(3), &mut out.values))
    }

    fn degree(&self, args: &[Degree]) -> Degree {
        Degree::given(&args[3..], &args[..3])
    }

    /// Tangents are taken at known points, where the poles are known too.
    fn tangent(&self, term: &Term, changes: &[Term]) -> Result<Term> {
        let marked: Vec<Term> = term
            .args
            .iter()
            .enumerate()
            .map(|(at, arg)| Term::named(&format!("argument {at}"), vec![arg.clone()]))
            .collect();
        let expanded = self.expanded(&term.with_args(marked.clone()), false)?;
        derive::tangent(&expanded, &marked.into_iter().zip(changes.iter().cloned()).collect::<Vec<_>>())
    }

    fn adjoint(&self, term: &Term, seed: &Term, index: usize, wanted: &[bool]) -> Term {
        if !wanted[..3].contains(&true) {
            return term.with_args([&term.args[..3], std::slice::from_ref(seed)].concat());
        }
        let nodes = term.len;
        let lens: [usize; 4] = std::array::from_fn(|at| if wanted[at] { term.args[at].len.max(nodes) } else { 0 });
        let all = Term::apply(
            PullBack(self.clone(), lens),
            [&term.args[..], std::slice::from_ref(seed)].concat(),
            lens.iter().sum(),
        );
        let share = all.slice(lens[..index].iter().sum(), lens[index]);
        if term.args[index].len == 1 { share.sum() } else { share }
    }
}

/// The adjoints of all four arguments, of the given lengths, in one pass over the poles.
struct PullBack(FractionalSolve, [usize; 4]);

impl Operation for PullBack {
    fn label(&self) -> String {
        format!("adjoint_of_{}", self.0.label())
    }

    fn key(&self) -> Key {
        key((self.0.key(), self.1))
    }

    fn kernel(&self, term: &Term) -> Result<Box<dyn Kernel>> {
        let (on, lens, mut fraction) = (self.0.on.clone(), self.1, self.0.solver(term)?);
        kernel(move |args, out| {
            let mut rest = &mut out.values[..];
            let gradients = lens.map(|len| rest.split_off_mut(..len).unwrap_or_default());
            fraction.pull_back(on.coefficients(args, 0), args.values(3), args.values(4), gradients)
        })
    }
}
