"""Seconds for scikit-fem and SciPy to assemble and solve -div(a grad p) = 1 with a new `a`, given the cells a side."""

import statistics
import sys
import timeit

import numpy as np
import skfem
from skfem.helpers import dot, grad

ticks = np.linspace(0, 1, int(sys.argv[1]) + 1)
basis = skfem.Basis(skfem.MeshTri.init_tensor(ticks, ticks), skfem.ElementTriP1(), intorder=1)
stiffness = skfem.BilinearForm(lambda u, v, w: w.a * dot(grad(u), grad(v)))
load, fixed = skfem.LinearForm(lambda v, _: v).assemble(basis), basis.get_dofs()
logarithm = 0.3 * np.random.default_rng(1).normal(size=basis.N)


def solve() -> None:
    matrix = stiffness.assemble(basis, a=basis.interpolate(np.exp(logarithm)))
    # The symmetric ordering is SuperLU's fastest here.
    skfem.solve(*skfem.condense(matrix, load, D=fixed), solver=skfem.solver_direct_scipy(permc_spec="MMD_AT_PLUS_A"))


print([statistics.median(timeit.repeat(solve, number=1, repeat=5))])
