"""The strongest peer on acceptance/posterior.kh: nutpie's NUTS, with a solver and adjoint written for it.

pip install nutpie numba scipy arviz
OMP_NUM_THREADS=1 python nutpie_peer.py     # prints worst-node effective draws per CPU second
"""

import heapq
import time
from pathlib import Path

import arviz
import numba
import numpy as np
import nutpie
from nutpie.compiled_pyfunc import from_pyfunc

WARM_UP, DRAWS = 500, 2000
folder = Path(__file__).parent.parent / "data" / "letters"
x, y, reading, noise_sd, _, u_mean, _ = np.loadtxt(folder / "readings.csv", delimiter=",", skiprows=1).T.copy()
head, tail, length = np.loadtxt(folder / "elements.csv", delimiter=",", skiprows=1).T.copy()
head, tail, n = head.astype(int), tail.astype(int), len(x)

kappa, source = 12**0.5 / 3, x**2 - y**2
noise_scale = 0.5 * np.sqrt(4 * kappa**3 * np.bincount(np.r_[head, tail], np.r_[length, length] / 2))
ends, others = np.r_[head, tail], np.r_[tail, head]
load = np.bincount(ends, np.r_[length, length] * (2 * source[ends] + source[others]) / 6)


def analyse() -> tuple:
    """A minimum-degree elimination, recorded as flat index arrays."""
    slots: dict[tuple[int, int], int] = {}

    def slot(a: int, b: int) -> int:
        return slots.setdefault((min(a, b), max(a, b)), len(slots))

    neighbours: list[set[int]] = [set() for _ in range(n)]
    for a, b in zip(ends, others):
        neighbours[a].add(int(b))
    element_slots = [slot(a, b) for a, b in zip(head, tail)]
    queue = sorted((len(near), v) for v, near in enumerate(neighbours))
    order: dict[int, None] = {}
    starts, rows, row_slots, fill_starts, fills = [0], [], [], [0], []
    while queue:
        degree, v = heapq.heappop(queue)
        if v in order or degree != len(neighbours[v]):
            continue
        order[v] = None
        near = sorted(neighbours[v])
        for k, a in enumerate(near):
            rows.append(a)
            row_slots.append(slot(v, a))
            fills += [(slot(a, b), slot(v, a), slot(v, b)) for b in near[:k]]
            neighbours[a] = (neighbours[a] | set(near)) - {a, v}
            heapq.heappush(queue, (len(neighbours[a]), a))
        starts.append(len(rows))
        fill_starts.append(len(fills))
    return len(slots), *map(np.array, (element_slots, list(order), starts, rows, row_slots, fill_starts, fills))


slot_count, element_slots, order, starts, rows, row_slots, fill_starts, fills = analyse()
jit = numba.njit(error_model="numpy")


@jit
def factorise(reaction: float, conductance: np.ndarray) -> tuple:
    diagonal, off, lower = np.zeros(n), np.zeros(slot_count), np.empty(len(rows))
    for e in range(len(length)):
        own = reaction * length[e] / 3 + conductance[e]
        diagonal[head[e]] += own
        diagonal[tail[e]] += own
        off[element_slots[e]] += reaction * length[e] / 6 - conductance[e]
    for k in range(n):
        inverse = diagonal[order[k]] = 1 / diagonal[order[k]]
        for s in range(fill_starts[k], fill_starts[k + 1]):
            off[fills[s, 0]] -= off[fills[s, 1]] * off[fills[s, 2]] * inverse
        for s in range(starts[k], starts[k + 1]):
            lower[s] = off[row_slots[s]] * inverse
            diagonal[rows[s]] -= off[row_slots[s]] * lower[s]
    return diagonal, lower


@jit
def solve(factor: tuple, b: np.ndarray) -> np.ndarray:
    inverse, lower = factor
    for k in range(n):
        for s in range(starts[k], starts[k + 1]):
            b[rows[s]] -= lower[s] * b[order[k]]
    for k in range(n - 1, -1, -1):
        value = b[order[k]] * inverse[order[k]]
        for s in range(starts[k], starts[k + 1]):
            value -= lower[s] * b[rows[s]]
        b[order[k]] = value
    return b


prior = factorise(kappa**2, 1 / length)


@jit
def log_density(white: np.ndarray) -> tuple:
    a = np.exp(solve(prior, noise_scale * white))
    factor = factorise(1.0, (a[head] + a[tail]) / (2 * length))
    p = solve(factor, load.copy())
    residual = (reading - p) / noise_sd
    adjoint, slope = solve(factor, residual / noise_sd), np.zeros(n)
    for e in range(len(length)):
        term = (adjoint[head[e]] - adjoint[tail[e]]) * (p[head[e]] - p[tail[e]]) / (2 * length[e])
        slope[head[e]] -= term
        slope[tail[e]] -= term
    return -0.5 * (residual @ residual + white @ white), noise_scale * solve(prior, a * slope) - white


times: list[float] = []


def expand(white: np.ndarray) -> dict[str, np.ndarray]:
    times.append(time.process_time())
    return {"u": solve(prior, noise_scale * white)}


log_density(np.zeros(n))
model = from_pyfunc(
    n,
    lambda: log_density,
    lambda *_: expand,
    [np.dtype("float64")],
    [(n,)],
    ["u"],
    make_initial_point_fn=lambda _: np.random.default_rng(1).standard_normal(n),
)
start = time.process_time()
trace = nutpie.sample(
    model, chains=1, cores=1, tune=WARM_UP, draws=DRAWS, seed=1, progress_bar=False, low_rank_modified_mass_matrix=True
)
ess = arviz.ess(trace, var_names=["u"]).u.values.min()
offset = np.sqrt(np.mean((trace.posterior.u.values[0].mean(0) - u_mean) ** 2))
print(f"worst-node ESS {ess:.0f}, mean is {offset:.4f} from the reference")
print(f"{ess / (times[-1] - times[WARM_UP - 1]):.0f} a second after warm-up, {ess / (times[-1] - start):.0f} with it")
