//! Meshes, fields on them, and differential operators.

use super::graphs::formula;
use super::numbers::reduce;
use super::{Builtin, Call, Value, builtin};
use crate::base::{Result, fault, limits};
use crate::fem::{Space, eigen};
use crate::io::gmsh;
use crate::ir::{Formula, Func, Term};
use crate::lower::equation::{Side, outflow};
use crate::lower::{Measure, Operator, Points, Quantity, Shape, by_nodes, moved, per_edge};
use crate::mesh::{Mesh, Plane, Region};
use crate::rational::TOLERANCES;
use std::sync::Arc;

pub const BUILTINS: &[Builtin] = &[
    builtin(
        "mesh(domain: graph|region, h: number) -> mesh",
        "`ceil(length / h)` equal elements on each edge, and at least three on a loop; or triangles of about that size.",
        |call| {
            Ok(space(match call.get("domain")? {
                Value::Region(region) => Mesh::of_plane(Plane::of_region(region, call.positive("h")?)?),
                graph => Mesh::of_graph(graph.to()?, call.positive("h")?)?,
            }))
        },
    ),
    builtin(
        "refine(mesh: mesh) -> mesh",
        "Every element split once: each segment in two, however short, and each triangle in four. Named boundaries stay.",
        |call| Ok(call.get::<Arc<Space>>("mesh")?.refined()?.into()),
    ),
    builtin(
        "rectangle(width: number, height: number) -> region",
        "From the origin. Its boundaries are \"left\", \"right\", \"bottom\" and \"top\".",
        |call| {
            Ok(Value::Region(Region::Rectangle { width: call.positive("width")?, height: call.positive("height")? }))
        },
    ),
    builtin("disc(radius: number) -> region", "Around the origin. Its boundary is \"rim\".", |call| {
        Ok(Value::Region(Region::Disc { radius: call.positive("radius")? }))
    }),
    builtin(
        "read_mesh(path: text, encoding: text = auto) -> mesh",
        "Reads triangles from Gmsh ASCII 2.2 or 4.1. Physical curves become named boundaries.",
        |call| {
            let path = call.path()?;
            let text = call.read_text(&path).map_err(|fault| {
                if fault.message.contains("is not UTF-8") {
                    let hint = format!("{}; if it is text, name its `encoding`", gmsh::ASCII_ONLY);
                    fault!("{} is binary, or not UTF-8", path.display()).hint(hint)
                } else {
                    fault
                }
            })?;
            Ok(space(Mesh::of_plane(gmsh::read(&text, &path.display().to_string())?)))
        },
    ),
    builtin(
        "nodes(mesh: mesh) -> points",
        "Every node. On a graph they come edge by edge, from start to end, each vertex when it is first met.",
        |call| Ok(Points::nodes(&call.get("mesh")?).into()),
    ),
    builtin(
        "boundary(mesh: mesh, name: text = auto) -> points",
        "The nodes of a plane mesh's boundary, or of a named part; on a graph, the leaves.",
        |call| Ok(Points::boundary(&call.get("mesh")?, call.text("name")?.as_deref())?.into()),
    ),
    builtin("x -> field", "The first coordinate, or the longitude.", |_| Ok(formula(Formula::Coordinate(0)))),
    builtin("y -> field", "The second coordinate, or the latitude.", |_| Ok(formula(Formula::Coordinate(1)))),
    builtin("z -> field", "The third coordinate.", |_| Ok(formula(Formula::Coordinate(2)))),
    builtin("dimension -> field", "1 on a graph, 2 in the plane.", |_| Ok(formula(Formula::Dimension))),
    builtin(
        "field(values: random number|vector|field, mesh: mesh) -> moved",
        "A formula, a number, a value for each of `nodes(mesh)`, or another mesh's field, as a field on this mesh.",
        field,
    ),
    builtin(
        "per_edge(values: random vector, mesh: mesh) -> moved",
        "The field that is constant on each edge, with a value for each of `edges(G)`.",
        |call| {
            let field = per_edge(&call.get("values")?, &call.get("mesh")?)?;
            call.settled(field, &[])
        },
    ),
    builtin("integral(x: random field) -> number", "The integral over the mesh.", |call| {
        reduce(call, |x| match x.shape {
            // The checker takes `if` for a field when either branch is one.
            Shape::Number => fault!("this is a number, which has no mesh to integrate over")
                .hint("in a branch of `if`, write `field(value, M)`")
                .into(),
            _ => Measure::Integral.of(x),
        })
    }),
    builtin("norm(x: random values) -> number", "A field's L2 norm, or a vector's Euclidean norm.", |call| {
        reduce(call, |x| {
            let square = if x.space().is_ok() { Measure::SquaredNorm.of(x) } else { x.squared_norm() };
            Ok(square?.then(Func::Sqrt))
        })
    }),
    builtin("laplace -> operator", "The Laplacian. It is `div(grad)`.", |_| {
        Ok(Operator::new((-1.0).into(), 0.0.into()).into())
    }),
    builtin("grad -> gradient", "The gradient, inside `div(a grad)` or `div(a * grad(p))`.", |_| {
        Ok(Value::Gradient(1.0.into(), false))
    }),
    builtin("div(of: random gradient|flow) -> divergence", "The divergence.", |call| {
        let Value::Gradient(coefficient, applied) = call.get("of")? else {
            return Err(fault!("`div` needs a gradient"));
        };
        let operator = Operator::new(Quantity::map(Func::Neg, &[&coefficient])?, 0.0.into());
        Ok(if applied { Side::applied(&operator)?.into() } else { operator.into() })
    }),
    builtin(
        "power(operator: random operator, beta: number|field, tolerance: number = 1e-6) -> operator",
        "`operator^beta`, approximated to this relative error.",
        |call| {
            let tolerance = call.required(
                "tolerance",
                call.number_if("tolerance", "from 1e-12 to 0.1", |value| TOLERANCES.contains(&value)),
            )?;
            Ok(Operator { tolerance, ..call.get::<Arc<Operator>>("operator")?.raised(&call.get("beta")?)? }.into())
        },
    ),
    builtin(
        "delta(at: point|points, strength: random number|vector = 1) -> term",
        "Point sources, in an equation.",
        |call| {
            let (points, strength): (Points, Quantity) = (call.get("at")?, call.get("strength")?);
            strength.require_present()?;
            Ok(Side { sources: vec![(points.clone(), strength.at(&points)?)], ..Quantity::from(0.0).into() }.into())
        },
    ),
    builtin(
        "flux(of: random number|field, at: point|points = auto) -> flux",
        "What leaves the network at vertices, or the plane across each unit of its boundary. In a condition it takes no points.",
        |call| match call.optional::<Points>("at")? {
            Some(points) => measured(call, points.shape(), Measure::Flux(points)),
            None => Ok(Quantity::new(outflow(), Shape::Number).into()),
        },
    ),
    builtin(
        "total_flux(of: random field, at: point|points) -> number",
        "What leaves through these vertices, or this part of the plane's boundary, in all.",
        |call| measured(call, Shape::Number, Measure::TotalFlux(call.get("at")?)),
    ),
    builtin(
        "flow(of: random field, at: point|points) -> flux",
        "`-a dp/dt` at points inside edges: what passes there, from the edge's start towards its end.",
        |call| {
            let points: Points = call.get("at")?;
            measured(call, points.shape(), Measure::Flow(points))
        },
    ),
    builtin(
        "eigenvalues(operator: operator, mesh: mesh, n: number, zero: point|points = auto) -> vector",
        "The lowest `n`, with repeats. The functions vanish at `zero`.",
        |call| Ok(Quantity::vector(&eigenpairs(call)?.0).into()),
    ),
    builtin(
        "eigenfunctions(operator: operator, mesh: mesh, n: number, zero: point|points = auto) -> fields",
        "Their functions, orthonormal in L2. Pick one with `[i]`.",
        |call| {
            let (functions, shape) = (eigenpairs(call)?.1, Shape::Field(call.get("mesh")?));
            Ok(Value::List(
                (0..functions.ncols())
                    .map(|at| Quantity::new(Term::constant(functions.col_as_slice(at)), shape.clone()).into())
                    .collect(),
            ))
        },
    ),
];

fn space(mesh: Mesh) -> Value {
    Arc::new(Space::new(mesh)).into()
}

fn measured(call: &Call, shape: Shape, measure: Measure) -> Result<Value> {
    call.settled(Quantity::new(measure.of(&call.get("of")?)?, shape), &[])
}

fn field(call: &mut Call) -> Result<Value> {
    let (values, space): (Quantity, Arc<Space>) = (call.get("values")?, call.get("mesh")?);
    let term = match &values.shape {
        Shape::Field(own) if own.mesh.key != space.mesh.key => moved(&values, &space)?,
        Shape::Vector(_) => by_nodes(&values, &space)?,
        _ => values.on(&space)?,
    };
    call.settled(Quantity { logical: values.logical, ..Quantity::new(term, Shape::Field(space)) }, &[])
}

fn eigenpairs(call: &Call) -> Result<(Vec<f64>, faer::Mat<f64>)> {
    let space: Arc<Space> = call.get("mesh")?;
    let mut fixed = call.with("zero", |zero| zero.to::<Points>()?.vertex_nodes(&space, "`zero`"))?.unwrap_or_default();
    fixed.sort_unstable();
    fixed.dedup();
    let bound = call.get::<Arc<Operator>>("operator")?.on(&space)?;
    let &[scale] = bound.scale.values()? else {
        return Err(fault!("eigenvalues need an operator with no field in front of `div`"));
    };
    let (values, functions) = eigen::lowest(
        &space,
        bound.elliptic(&space, fixed.into())?.known()?,
        call.count("n", 1, limits::MATRIX_SIDE)?,
    )?;
    // Rounding may leave a zero eigenvalue just below zero.
    let noise = 1e-10 * values.iter().fold(0.0, |largest: f64, value| largest.max(value.abs()));
    let powered: Vec<f64> =
        values.iter().map(|&value| if value.abs() < noise { 0.0 } else { scale * value.powf(bound.power) }).collect();
    Quantity::vector(&powered).require_finite("an eigenvalue's power").map(|()| (powered, functions))
}
