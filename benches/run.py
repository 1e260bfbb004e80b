"""Runs the benchmarks, and prints each figure beside its peer's. Usage: python benches/run.py [SECTION]...

Needs g++, Eigen, Boost, GNU time and benches/requirements.txt.
"""

import os
import re
import sys
from pathlib import Path

from measure import HERE, Run, built, duration, eigen_step, kernels, kirch, measure, peer, row, versus
from networks import network

LETTERS = HERE / "data/letters"
SCRIPTS = HERE.parent / "scripts"
DIFFUSION = "p - div(exp(u) * grad(p)) = x^2 - y^2"
# The baseline's chain needs this many steps for one effective draw at its worst node.
STEPS_PER_DRAW = 12_000


def headline(beta: float = 1) -> str:
    """The baseline's model and data."""
    return f"""use std.graphs
        let data = read_table("{LETTERS}/readings.csv")
        let sites = locate(letters, data.x, data.y)
        let M = mesh(letters, h = 0.05)
        prior u on M ~ matern(range = 3, sd = 0.5)
        solve p on M {{ ((1 - div(exp(u) grad))^{beta})(p) = x^2 - y^2 }}
        observe o ~ normal(p(sites), sd = data.noise_sd)
        let readings = data.reading
        let timed = sum(((p(sites) - readings) / data.noise_sd)^2)
        """


def model(
    graph: str | Path, h: float, equation: str = DIFFUSION, sensors: str = "count(nodes(M))", noise: float = 1
) -> str:
    return f"""use std.graphs
        let G = {f'read_graph("{graph}/network.geojson")' if isinstance(graph, Path) else graph}
        let M = mesh(G, h = {h})
        let sites = nodes(M)[round(linspace(1, count(nodes(M)), {sensors}))]
        prior u on M ~ matern(range = 3, sd = 0.5)
        solve p on M {{ {equation} }}
        observe o ~ normal(p(sites), sd = {noise})
        let readings = simulate(seed = 1).o
        let timed = sum((p(sites) - readings)^2)
        """


def pcn(script: str, steps: int, more: str = "", simd: str = "") -> Run:
    using = f"pcn(steps = {steps}, chains = 1{more})"
    return kirch(script + f"infer post {{ given o = readings; using {using} }}\nprint count(nodes(M))", simd=simd)


def pcn_step(script: str, steps: int, simd: str = "") -> tuple[float, Run]:
    """The difference of two runs leaves the set-up out."""
    short, long = (pcn(script, count, ", draws = 1", simd) for count in (2, steps + 2))
    return (long.cpu - short.cpu) / steps, long


def converged(script: str, threads: int = 1) -> Run:
    return kirch(
        script + "infer post { given o = readings }\nprint min(ess(post.u)), evaluations(post)", threads=threads
    )


def steps() -> None:
    eigen = eigen_step(LETTERS, 60_000)
    whole = pcn(headline(), 630_000, ", burn = 30_000")
    versus("pCN step, as the whole process over 630,000 steps", whole.cpu / 630_000, "Eigen", eigen, "10x")
    versus("pCN step with AVX2 only", pcn_step(headline(), 300_000, "avx2")[0], "Eigen", eigen, "4x")
    others = {
        "a 12 by 12 grid": model("grid(12, 12)", 0.1),
        "a tree": model("tree(6)", 0.06),
        "unknown reaction": model("letters", 0.05, "exp(u) * p - laplace(p) = x"),
        "unknown source": model("letters", 0.05, "p - laplace(p) = exp(u)"),
        "20 sensors": model("letters", 0.05, sensors="20"),
        "Dirichlet leaves": model("letters", 0.05, "-div(exp(u) * grad(p)) = 1; p = x at leaves(G)"),
    }
    for name, script in others.items():
        step, run = pcn_step(script, 200_000)
        versus(f"pCN step for each 1,989 nodes: {name}", step * 1989 / run.values[0], "Eigen", eigen, "4x")
    fractional, elliptic = pcn_step(headline(1.5), 60_000)[0], pcn_step(headline(), 300_000)[0]
    row(
        "pCN step with beta = 1.5",
        duration(fractional),
        f"beta = 1: {duration(elliptic)}",
        f"{fractional / elliptic:.1f}",
        "5 or less",
    )
    row(
        "peak memory over 60,000 and 630,000 steps",
        f"{pcn(headline(), 60_000).megabytes:.0f} and {whole.megabytes:.0f} MB",
        "",
        "",
        "100 MB",
    )
    small = "solve p on mesh(interval(0, 1), h = 0.01) { p - laplace(p) = x }\nprint norm(p)"
    row("a small script, start to end", duration(min(kirch(small).wall for _ in range(20))), "", "", "20 ms")


def posterior() -> None:
    runs = [converged(headline().replace("sd = 0.5", f"sd = 0.5 + {seed}e-12")) for seed in range(10)]
    each = sum(run.cpu for run in runs) / sum(run.values[0] for run in runs)
    versus(
        "an effective draw at the worst node, whole process",
        each,
        "Eigen pCN",
        STEPS_PER_DRAW * eigen_step(LETTERS, 60_000),
        "3000x",
    )
    rate = re.findall(r"(\d+) with it", peer("nutpie_peer.py").printed)[0]
    versus("the same, both with warm-up", each, "nutpie", 1 / float(rate), "30x")
    forward, gradient = kernels("term", headline()).values
    row("a gradient", duration(gradient), f"forward: {duration(forward)}", f"{gradient / forward:.1f}", "3 or less")
    one, two = (min(converged(headline(), threads).wall for _ in range(5)) for threads in (1, 2))
    versus("two threads", two, "one:", one, "1.7x")

    def gradients_per_draw(script: str) -> float:
        ess, gradients = converged(script).values
        return gradients / ess

    at_sensors = headline().replace("h = 0.05", "h = {}")
    source = "p - div(exp(u) * grad(p)) = 30 * sin(x) * cos(y)"
    for name, scripts, target in [
        ("h = 0.1 and 0.0125", [at_sensors.replace("{}", h) for h in ("0.1", "0.0125")], "2 or less"),
        (
            "100 and 1,600 edges",
            [model(network("streets", edges, 0.1), 0.1, source, "4 * count(edges(G))") for edges in (100, 1600)],
            "3 or less",
        ),
    ]:
        small, large = map(gradients_per_draw, scripts)
        row(
            f"gradients for an effective draw: {name}",
            f"{small:.1f} and {large:.1f}",
            "",
            f"{large / small:.1f}",
            target,
        )


def ensemble() -> None:
    sequence = """let i = 1..100
        prior v ~ normal(0, sd = i^-2.5)
        observe Y ~ normal(4 / i^2 * v, sd = 0.01)
        let data = simulate(v = -i^-2.5, seed = 1).Y
        """
    infer = 'infer post { given Y = data; using enkbf(members = 200, stop = "discrepancy") }'
    to_stop = kernels("script", sequence + infer).values[0] - kernels("script", sequence).values[0]
    row("EnKBF to its stop: 100 modes, 200 members", duration(to_stop), "", "", "2 ms")
    versus(
        "update: 1000 parameters and data, 200 members",
        kernels("update").values[0],
        "ESMDA",
        peer("esmda.py").values[0],
        "2x",
    )
    script = (SCRIPTS / "schrodinger_interval.kh").read_text().replace("/ 200", "/ 100_000").split("save")[0]
    run = kirch(script, threads=2)
    row(
        "Schrödinger, 100,000 nodes and readings", f"{duration(run.wall)}, {run.megabytes:.0f} MB", "", "", "10 s, 2 GB"
    )


def scale() -> None:
    start = """let G = read_graph("{}/network.geojson")
        let M = mesh(G, h = 0.1)
        let near = point(edges(G), 0.2)
        let sites = locate(G, x(near) + 0.001, y(near))
        solve p on M {{ p - laplace(p) = sin(x) }}
        print count(nodes(M)), sum(p(sites))
        """.format(network("streets", 100_000, 0.1))
    run = kirch(start, threads=2)
    row(
        f"100,000 edges and sensors, {run.values[0]:,} nodes: file to solve",
        f"{duration(run.wall)}, {run.megabytes:.0f} MB",
        "",
        "",
        "5 s, 1 GB",
    )
    for kind in ("streets", "tree"):
        costs = []
        for edges in (10_000, 100_000):
            folder = network(kind, edges, 0.1)
            step, run = pcn_step(model(folder, 0.1), 40_000_000 // edges)
            versus(
                f"pCN step: {kind}, {run.values[0]:,} nodes",
                step,
                "Eigen",
                eigen_step(folder, 3_000_000 // edges),
                "3x",
            )
            gradient = kernels("term", model(folder, 0.1))
            kriging = model(folder, 0.1, "p = u", str(edges)).replace("normal(p(", "normal(u(")
            exact = kirch(kriging + "infer post { given o = readings }\nprint mean(sd(post.u))")
            costs.append([step, run.megabytes, gradient.values[1], gradient.megabytes, exact.cpu, exact.megabytes])
        for at, name in enumerate(["a pCN step", "a gradient", "`exact` with its sd"]):
            (time, memory), (times, memories) = (cost[2 * at : 2 * at + 2] for cost in costs)
            growth = f"{times / time:.1f} and {memories / memory:.1f}"
            row(
                f"growth of {name}: {kind}",
                f"{duration(times)}, {memories:.0f} MB",
                f"a tenth: {duration(time)}, {memory:.0f} MB",
                growth,
                "15 or less",
            )
        for edges in (1000, 100_000):
            folder = network(kind, edges, 1.0)
            step, run = pcn_step(model(folder, 1.0), 100_000_000 // edges)
            versus(
                f"pCN step: {kind}, 1 or 2 elements an edge, {run.values[0]:,} nodes",
                step,
                "Eigen",
                eigen_step(folder, 20_000_000 // edges),
                "3x",
            )
    plot = kirch(start + 'save plot(p) to "map.png"', threads=2)
    row("the million-node solve with its picture", duration(plot.wall), "", "", "5 s")


def large() -> None:
    script = model(network("streets", 9500, 0.1), 0.1, "p - div(exp(u) * grad(p)) = 30 * sin(x) * cos(y)", "2000")
    run = converged(script, threads=2)
    row(
        "converged posterior: 100,000 nodes, 2,000 sensors",
        f"{duration(run.wall)}, {run.megabytes:.0f} MB",
        "",
        "",
        "300 s",
    )


def plane() -> None:
    for cells in (99, 499):
        script = f"""let M = mesh(rectangle(1, 1), h = 1 / {cells})
            prior u ~ normal(0, sd = 0.3, size = count(nodes(M)))
            solve p on M {{ -div(exp(field(u, M)) * grad(p)) = 1; p = 0 at boundary(M) }}
            let timed = sum(p)"""
        own, peers = kernels("term", script).values[0], peer("scikit_fem.py", str(cells)).values[0]
        versus(f"assembly and solve in the plane, {(cells + 1) ** 2:,} nodes", own, "scikit-fem", peers, "3x")
    row("darcy.kh on two threads", duration(kirch(SCRIPTS / "darcy.kh", threads=2).wall), "", "", "60 s")


def papers() -> None:
    runs = [("letters_errors", ""), ("letters_errors", "oscillatory=true")]
    runs += [(f"letters_{name}", "beta=1.5") for name in ("errors", "figures", "perturbation")]
    runs += [
        (name, "")
        for name in ("letters_figures", "letters_perturbation", "stopping_figure", "stopping_rates", "stopping_priors")
    ]
    times = [kirch(SCRIPTS / f"papers/{name}.kh", *setting.split(), threads=2).wall for name, setting in runs]
    row("Table 2 of the metric-graph paper", duration(times[0]), "", "", "30 s")
    row("every figure and table of both papers", duration(sum(times)), "", "", "600 s")


def jobs() -> None:
    """Each job at two sizes, as a script, in the REPL and through the library."""
    os.environ["RAYON_NUM_THREADS"] = "1"
    for path in sorted((HERE / "jobs").glob("*.kh")):
        text = path.read_text()
        small, large = (kirch(text, f"size={size}").wall for size in (1, 10))
        repl, library = measure(built("kirch"), stdin=text).wall, kernels("script", text).values[0]
        interfaces = f"REPL {duration(repl)}, library {duration(library)}"
        row(
            f"{path.stem}, at sizes 1 and 10",
            f"{duration(small)} and {duration(large)}",
            interfaces,
            f"{large / small:.1f}",
            "",
        )


SECTIONS = {section.__name__: section for section in (steps, posterior, ensemble, scale, large, plane, papers, jobs)}
row("benchmark", "Kirch", "beside", "ratio", "target")
row(*["---"] * 5)
for name in sys.argv[1:] or SECTIONS:
    SECTIONS[name]()
