use super::*;
use crate::graph::{Graph, Parts, Vertex};
use crate::mesh::{Plane, Region};
use crate::rational::Ladder;
use crate::simd::seeded;
use faer::linalg::solvers::Solve;
use faer::{Mat, Side};
use rand::RngExt;
use std::sync::Arc;

pub(crate) fn network(edges: &[(u32, u32, f64)], h: f64) -> Space {
    let count = edges.iter().map(|&(a, b, _)| a.max(b) + 1).max().unwrap();
    let mut parts = Parts { vertices: vec![Vertex::default(); count as usize], ..Parts::default() };
    for &(a, b, length) in edges {
        parts.connect([a, b], &[], Some(length)).unwrap();
    }
    Space::new(Mesh::of_graph(Arc::new(Graph::new(parts).unwrap()), h).unwrap())
}

/// A tree with further random edges, loops and parallel edges among them.
pub(crate) fn random_network(seed: u64, vertices: u32, extra: u32, h: f64) -> Space {
    let mut random = seeded(seed);
    let mut edge = |at: u32| {
        let from = if at < vertices { at } else { random.random_range(0..vertices) };
        (from, random.random_range(0..at.min(vertices)), random.random_range(0.1..2.0))
    };
    network(&(1..vertices + extra).map(&mut edge).collect::<Vec<_>>(), h)
}

fn positive(len: usize, seed: u64) -> Vec<f64> {
    let mut random = seeded(seed);
    (0..len).map(|_| random.random_range(0.5..2.0)).collect()
}

fn dense(space: &Space, terms: &[(Form, &[f64])]) -> Mat<f64> {
    let nodes = space.mesh.nodes;
    let mut matrix = Mat::zeros(nodes, nodes);
    for &(form, coefficient) in terms {
        space.entries(form, (1, nodes), coefficient, nodes, |row, column, value| {
            matrix[(row as usize, column as usize)] += value
        });
    }
    matrix
}

fn spaces() -> impl Iterator<Item = Space> {
    let planes = [Region::Rectangle { width: 2.0, height: 1.0 }, Region::Disc { radius: 1.0 }];
    let planes = planes.map(|region| Space::new(Mesh::of_plane(Plane::of_region(region, 0.2).unwrap())));
    (0..6)
        .map(|seed| random_network(seed, 8, 5, 0.07))
        .chain([random_network(9, 40, 220, 1.0), network(&[(0, 1, 1.0)], 2.0)])
        .chain(planes)
}

fn solve(space: &Space, operator: Coefficients, load: &[f64]) -> Result<(Vec<f64>, f64), Breakdown> {
    let (mut factor, mut scratch, mut solution) = (Factor::new(space), Scratch::new(space), vec![0.0; load.len()]);
    factor.factorise(space, operator, (1.0, 0.0), &mut scratch)?;
    factor.solve(space, load, &mut solution, &mut scratch);
    Ok((solution, factor.log_determinant(space)))
}

fn assert_close(found: &[f64], expected: &[f64], tolerance: f64) {
    let size = expected.iter().fold(1e-300f64, |size, value| size.max(value.abs()));
    assert!(found.iter().zip(expected).all(|(a, b)| (a - b).abs() <= tolerance * size), "{found:?}\n{expected:?}");
}

#[test]
fn solves_and_products_match_dense_algebra() {
    for space in spaces() {
        let (nodes, broken) = (space.mesh.nodes, space.mesh.broken_len());
        for (a_len, c_len) in [(broken, nodes), (1, broken), (nodes, 1), (space.mesh.cellwise_len(), nodes)] {
            let (a, c, diagonal, mut load) =
                (positive(a_len, 1), positive(c_len, 2), positive(nodes, 3), positive(nodes, 4));
            let (mut product, column) = (vec![0.0; nodes], faer::ColRef::from_slice(&load));
            for term @ (form, coefficient) in [(Form::Stiffness, &a[..]), (Form::Mass, &c[..])] {
                space.apply(form, coefficient, &load, &mut product);
                assert_close(&product, &(dense(&space, &[term]) * column).iter().copied().collect::<Vec<_>>(), 1e-12);
            }
            let fixed = space.mesh.vertex_node(1);
            let (found, log_determinant) = solve(
                &space,
                Coefficients { diffusion: &a, reaction: &c, diagonal: &diagonal, fixed: &[fixed] },
                &load,
            )
            .unwrap();
            let free = dense(&space, &[(Form::Stiffness, &a), (Form::Mass, &c)]);
            let entry = |i: usize, j: usize| match (i == fixed as usize || j == fixed as usize, i == j) {
                (true, same) => f64::from(same),
                (false, same) => free[(i, j)] + f64::from(same) * diagonal[i],
            };
            load[fixed as usize] = 0.0;
            let cholesky = Mat::from_fn(nodes, nodes, entry).llt(Side::Lower).unwrap();
            assert_close(&found, cholesky.solve(Mat::from_fn(nodes, 1, |i, _| load[i])).col_as_slice(0), 1e-11);
            assert_close(&[log_determinant], &[(0..nodes).map(|i| 2.0 * cholesky.L()[(i, i)].ln()).sum()], 1e-11);
        }
    }
}

#[test]
fn constants_are_in_the_null_space_of_the_stiffness() {
    for space in spaces() {
        let mut product = vec![1.0; space.mesh.nodes];
        space.apply(Form::Stiffness, &positive(space.mesh.broken_len(), 5), &vec![3.0; space.mesh.nodes], &mut product);
        assert!(product.iter().all(|value| value.abs() < 1e-13));
    }
}

#[test]
fn a_tiny_edge_loses_no_digits() {
    let space = network(&[(0, 1, 1.0), (1, 2, 1e-12), (2, 3, 1.0), (2, 3, 0.5)], 0.01);
    let (found, _) = solve(
        &space,
        Coefficients { diffusion: &[1.0], reaction: &[1e-3], diagonal: &[0.0], fixed: &[] },
        space.lumped(),
    )
    .unwrap();
    assert_close(&found, &vec![1e3; found.len()], 1e-13);
}

#[test]
fn the_kernel_loses_no_digits_to_a_weak_reaction() {
    let square = Plane::of_region(Region::Rectangle { width: 1.0, height: 1.0 }, 0.02).unwrap();
    for space in [Space::new(Mesh::of_plane(square)), random_network(9, 60, 900, 1.0)] {
        assert!(space.schedule().kernel_size() > 20);
        let diffusion = positive(space.mesh.nodes, 8);
        for reaction in [1e-5, 1e-9, 1e-13, 1e-30] {
            let operator = Coefficients { diffusion: &diffusion, reaction: &[reaction], diagonal: &[0.0], fixed: &[] };
            let (found, _) = solve(&space, operator, space.lumped()).unwrap();
            assert_close(&found, &vec![1.0 / reaction; found.len()], 2e-9);
        }
    }
}

#[test]
fn an_indefinite_operator_breaks_down() {
    for space in spaces() {
        let operator = Coefficients { diffusion: &[1.0], reaction: &[-0.1], diagonal: &[0.0], fixed: &[] };
        assert_eq!(solve(&space, operator, space.lumped()).err(), Some(Breakdown::NotPositiveDefinite));
    }
}

#[test]
fn a_fractional_power_matches_the_eigendecomposition() {
    for (space, reaction) in [(random_network(3, 6, 3, 0.1), 0.7), (random_network(4, 6, 3, 0.1), 0.0)] {
        let space = Arc::new(space);
        let (a, load) = (positive(space.mesh.nodes, 6), positive(space.mesh.nodes, 7));
        let operator = Coefficients {
            diffusion: &a,
            reaction: &[reaction],
            diagonal: &[0.0],
            fixed: &[space.mesh.vertex_node(0)],
        };
        let (values, functions) = eigen::lowest(&space, operator, space.mesh.nodes - 1).unwrap();
        let (mut found, mut expected) = (vec![0.0; load.len()], vec![0.0; load.len()]);
        for (k, value) in values.iter().enumerate() {
            let function = functions.col_as_slice(k);
            crate::simd::blend(&mut expected, 1.0, function, crate::simd::dot(function, &load) * value.powf(-0.3));
        }
        Fraction::new(space.clone(), Arc::new(Ladder::new(0.3, 1e-8))).solve(operator, &load, &mut found).unwrap();
        assert_close(&found, &expected, 1e-7);
    }
}

#[test]
fn an_equilateral_star_has_its_repeated_eigenvalues() {
    let space = network(&(1..=8).map(|leaf| (0, leaf, 1.0)).collect::<Vec<_>>(), 0.004);
    let (values, _) =
        eigen::lowest(&space, Coefficients { diffusion: &[1.0], reaction: &[0.0], diagonal: &[0.0], fixed: &[] }, 12)
            .unwrap();
    let quarter_waves = [0, 1, 1, 1, 1, 1, 1, 1, 2, 3, 3, 3];
    assert_close(&values, &quarter_waves.map(|k| (f64::from(k) * std::f64::consts::FRAC_PI_2).powi(2)), 1e-4);
}
