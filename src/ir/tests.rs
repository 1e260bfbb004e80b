//! Every derivative rule against central differences, and the sparse form against the tangent.

use super::ops::{Elliptic, Factorise, Iteration, LinearMap, expand_fractions, newton};
use super::*;
use crate::fem::tests::random_network;
use crate::fem::{Form, Space, TaperedMass};
use crate::mesh::{Mesh, Plane, Region};
use crate::simd::{dot, fill_normal, seeded};
use crate::sparse::{Accuracy, Csr, Precision};
use std::sync::Arc;

fn noise(len: usize, seed: u64) -> Vec<f64> {
    let mut values = vec![0.0; len];
    fill_normal(&mut seeded(seed), &mut values);
    values
}

fn run(output: &Term, input: &Term, at: &[f64]) -> Vec<f64> {
    let mut plan = Plan::new(std::slice::from_ref(output), std::slice::from_ref(input)).unwrap();
    plan.run(at).unwrap();
    plan.output(0).to_vec()
}

fn check(label: &str, len: usize, build: impl Fn(&Term) -> Term) {
    let input = Term::input(Input::Latent("z".into()), 0, len);
    let (output, z, v) = (build(&input), noise(len, 1), noise(len, 2));
    let w = noise(output.len, 3);
    let moved = |step: f64| run(&output, &input, &z.iter().zip(&v).map(|(z, v)| z + step * v).collect::<Vec<_>>());
    let expected: Vec<f64> = moved(1e-5).iter().zip(moved(-1e-5)).map(|(up, down)| (up - down) / 2e-5).collect();
    let close = |found: f64, wanted: f64, what: &str| {
        assert!(
            (found - wanted).abs() < 2e-6 * (dot(&expected, &expected).sqrt() + wanted.abs()),
            "{label}: {what} {found} against {wanted}"
        );
    };
    assert!(dot(&expected, &expected) > 0.0, "{label}");

    let gradient = run(&derive::adjoint(&output, &Term::constant(&w), std::slice::from_ref(&input))[0], &input, &z);
    close(dot(&gradient, &v), dot(&w, &expected), "adjoint");

    let (pinned, seed) = (Term::named("z", vec![Term::constant(&z)]), Term::local("seed", 0, len));
    let tangent_of = |output: &Term| derive::tangent(output, &[(pinned.clone(), seed.clone())]).unwrap();
    let at_z = output.with(&input, &pinned);
    run(&tangent_of(&at_z), &seed, &v)
        .iter()
        .zip(&expected)
        .for_each(|(found, wanted)| close(*found, *wanted, "tangent"));

    // H^-1 (v + J'Jv) is v.
    let system =
        jacobian::system(&tangent_of(&expand_fractions(&at_z, false).unwrap()), None, &[(seed.clone(), 0)], len)
            .unwrap();
    let mut solved = v.clone();
    let precision = Precision::new(system, None, Accuracy::SIX_DIGITS, None).unwrap();
    precision.solve(&mut solved, &expected, &mut Default::default());
    assert!(solved.iter().zip(&v).all(|(found, wanted)| (found - wanted).abs() < 1e-4), "{label}: sparse form");
}

#[test]
fn pointwise_rules() {
    use Func::*;
    let unit = |z: &Term| 0.1 + 0.8 * z.then(NormalCdf);
    for func in [
        Neg,
        Abs,
        Square,
        Sqrt,
        Exp,
        Log,
        Sin,
        Cos,
        Tan,
        Asin,
        Acos,
        Atan,
        Sinh,
        Cosh,
        Tanh,
        Erf,
        Gamma,
        LogGamma,
        Digamma,
        Positive,
        LogNormalCdf,
        Logistic,
        Softplus,
    ] {
        check(&format!("{func:?}"), 5, |z| unit(z).then(func));
    }
    for func in [Add, Sub, Mul, Div, Pow, Mod, Min, Max, Atan2, GammaOfNormal] {
        check(&format!("{func:?}"), 1200, |z| Term::map(func, &[&unit(&z.slice(0, 600)), &unit(&z.slice(600, 600))]));
        check(&format!("{func:?} with a number"), 6, |z| {
            Term::map(func, &[&unit(&z.slice(0, 5)), &unit(&z.slice(5, 1))])
        });
    }
    check("LogOneMinusExp", 5, |z| (-unit(z)).then(LogOneMinusExp));
    check("a branch not taken", 9, |z| {
        Term::map(Select, &[&Term::map(Less, &[&Term::number(0.0), z]), &z.then(Sqrt), &z.powf(3.0)])
    });
}

#[test]
fn structural_rules() {
    check("reductions", 40, |z| {
        Term::concat(vec![z.greatest() * z.slice(3, 4), (z - z.sum()).then(Func::Square).sum(), Term::number(2.0)])
    });
    let sparse = LinearMap::sparse(Csr::from_entries(2, 4, &[(0, 1, 2.0), (0, 3, -1.0), (1, 0, 0.5)]));
    let pairs = LinearMap::sparse(Csr::from_entries(2, 4, &[(0, 1, 0.25), (0, 3, 0.75), (1, 0, 1.0)]));
    let dense = LinearMap::dense(faer::Mat::from_fn(2, 4, |i, j| (i + 2 * j) as f64));
    for map in [sparse, pairs, dense] {
        check("matrix", 4, |z| map.transposed().times(&map.times(z).then(Func::Sin)));
    }
}

#[test]
fn solve_rules() {
    let plane = Space::new(Mesh::of_plane(Plane::of_region(Region::Disc { radius: 1.0 }, 0.4).unwrap()));
    for space in [random_network(1, 5, 3, 0.12), plane].map(Arc::new) {
        let (nodes, broken) = (space.mesh.nodes, space.mesh.broken_len());
        let on = Factorise { space: space.clone(), fixed: [space.mesh.vertex_node(0)].into() };
        for lens in [[broken, nodes], [1, broken], [nodes, 1], [space.mesh.cellwise_len(), 1]] {
            let len = lens[0] + lens[1] + 2 * nodes;
            let parts = |z: &Term| {
                let coefficients = [z.slice(0, lens[0]), z.slice(lens[0], lens[1]), z.slice(len - 2 * nodes, nodes)]
                    .map(|part| (0.3 * part).then(Func::Exp));
                (Elliptic { on: on.clone(), coefficients }, z.slice(len - nodes, nodes))
            };
            check("forms", len, |z| {
                parts(z).0.times(&parts(z).1) + Term::form(&space, Form::Pairing, [&parts(z).1, &parts(z).1], nodes)
            });
            check("solve", len, |z| parts(z).0.solve(&parts(z).1));
            check("fraction", len, |z| parts(z).0.solve_fraction(0.4, 1e-10, &parts(z).1));
            if space.mesh.network().is_some() {
                let excess =
                    space.lumped().iter().zip(noise(nodes, 4)).map(|(mass, z)| 0.1 * mass * z.tanh()).collect();
                let mass = Arc::new(TaperedMass::new(&space, vec![0.8; broken], excess));
                check("tapered fraction", len, |z| {
                    parts(z).0.solve_fraction_against(Some(mass.clone()), 0.4, 1e-10, &parts(z).1)
                });
            }
            check("newton", len, |z| {
                let ((operator, load), state) = (parts(z), Term::local("state", 0, nodes));
                let free =
                    Term::constant(&(0..nodes as u32).map(|node| f64::from(node != on.fixed[0])).collect::<Vec<_>>());
                let residual = (operator.times(&state) + state.powf(3.0) - load) * free;
                let [a, c, d] = &operator.coefficients;
                let jacobian = Elliptic {
                    on: on.clone(),
                    coefficients: [a.frozen(), c.frozen(), (d + 3.0 * state.powf(2.0)).frozen()],
                };
                let (step, starts) = (jacobian.solve(&residual), [0.0, 0.0].map(Term::number));
                newton(Iteration {
                    state,
                    damping: Term::local("damping", 0, 1),
                    residual,
                    step,
                    starts,
                    pointwise: false,
                })
            });
        }
    }
}
