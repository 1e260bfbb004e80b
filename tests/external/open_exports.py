"""Opens Kirch's exports in other programs: the store in ArviZ, VTK in meshio, the report in Chromium.

Usage: python open_exports.py KIRCH
"""

import json
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import arviz
import matplotlib
import meshio
import numpy as np
import zarr
from scipy import stats

SCRIPT = """
# <img src="missing" onerror="document.title = 'broken'">
use std.graphs
let M = mesh(letters, h = 1)
prior kappa ~ lognormal(0, sd = 0.3)
prior u on M ~ matern(range = 3, sd = 0.5)
solve p on M { kappa^2 * p - div(exp(u) * grad(p)) = x }
observe reading ~ normal(p(vertices(letters)), sd = 0.3)
let data = simulate(seed = 1).reading
infer post { given reading = data }
print mean(post.u), ess(post.u), ess_tail(post.u), rhat(post.u), mcse(post.u), data
save post to "post.zarr"
save post to "report.html"
save table(u = mean(post.u)) to "u.vtk"
"""

LAWS = """
let T = read_table("gaps.csv")
prior a ~ normal(0, sd = 1)
prior effect ~ normal(0, sd = 3, size = 2)
observe grouped ~ normal(effect[groups(T, "soil")], sd = 0.5)
observe skewed ~ lognormal(a, sd = 0.7)
observe heavy ~ student(a, scale = 2, df = 4)
observe waits ~ gamma(shape = 3, rate = exp(a))
observe counts ~ poisson(exp(a))
observe flips ~ bernoulli(1 / (1 + exp(-a)))
observe paired ~ normal(a + [0, 0], cov = [[2, 1], [1, 2]])
observe unseen ~ normal(a, sd = 1)
infer post {
  given grouped = T.y; given skewed = [1, 2, 3]; given heavy = [-3, 0.5, 4, 1, 0, 2, -1, 0.2]
  given waits = [1, 2.5]; given counts = [0, 2, 3]; given flips = [0, 1, 1]; given paired = [0, 1]
}
save post to "laws.zarr"
let back = read_posterior("laws.zarr")
assert max(abs(mean(back.grouped) - mean(post.grouped))) < 1e-12 and abs(mean(back.counts) - mean(post.counts)) < 1e-12
save back to "again.zarr"
"""


def check_store(folder: Path, figures: list[list[float]]) -> None:
    store = arviz.from_zarr(folder / "post.zarr", consolidated=False)
    assert set(store.posterior.data_vars) == {"kappa", "u", "p"} and store.posterior.sizes["chain"] == 4
    assert set(store.posterior_predictive.data_vars) == {"reading"}
    assert store.posterior.chain.dtype == store.posterior.draw.dtype == np.int64
    assert store.posterior.u.dims == store.posterior.p.dims == ("chain", "draw", *store.constant_data.node_x.dims)
    assert len(arviz.summary(store)) == 1 + 2 * store.posterior.sizes["node"]
    # ArviZ's own quantile can round to just below a tie, such as a rejection makes, and then leaves the tie out.
    cuts = store.posterior.u.quantile([0.05, 0.95], ["chain", "draw"])
    tails = (store.posterior.u <= cuts).astype(float).to_dataset(name="u")
    by_arviz = [
        store.posterior.u.mean(["chain", "draw"]),
        arviz.ess(store).u,
        arviz.ess(tails, method="mean").u.min("quantile"),
        arviz.rhat(store).u,
        arviz.mcse(store).u,
        store.observed_data.reading,
    ]
    for found, expected in zip(figures, by_arviz, strict=True):
        np.testing.assert_allclose(found, expected, rtol=1e-6)


def check_laws(kirch: str, folder: Path) -> None:
    """Each law's pointwise log likelihood is SciPy's, and ArviZ's scores and predictive plots run on it."""
    (folder / "laws.kh").write_text(LAWS)
    (folder / "gaps.csv").write_text("soil,y\nclay,1.2\nsand,\nclay,0.7\nsand,2.4\nsand,1.9\nclay,1\n")
    subprocess.run([kirch, "run", folder / "laws.kh", "--out", folder], check=True, capture_output=True)
    store = arviz.from_zarr(folder / "laws.zarr", consolidated=False)
    data = {name: array.values for name, array in store.observed_data.data_vars.items()}
    a = store.posterior.a.values[..., None]
    effect = store.posterior.effect.sel(effect_dim_0=["clay", "clay", "sand", "sand", "clay"]).values
    expected = {
        "grouped": stats.norm.logpdf(data["grouped"], effect, 0.5),
        "skewed": stats.lognorm.logpdf(data["skewed"], 0.7, scale=np.exp(a)),
        "heavy": stats.t.logpdf(data["heavy"], 4, a, 2),
        "waits": stats.gamma.logpdf(data["waits"], 3, scale=np.exp(-a)),
        "counts": stats.poisson.logpmf(data["counts"], np.exp(a)),
        "flips": stats.bernoulli.logpmf(data["flips"], 1 / (1 + np.exp(-a))),
        # Of two readings with correlation one half, each given the other.
        "paired": stats.norm.logpdf(data["paired"], a + (data["paired"][::-1] - a) / 2, np.sqrt(1.5)),
    }
    matplotlib.use("agg")
    for name, log_density in expected.items():
        np.testing.assert_allclose(store.log_likelihood[name], log_density, rtol=1e-8, err_msg=name)
        assert store.posterior_predictive[name].shape[2:] == data[name].shape
        assert np.isfinite(arviz.loo(store, var_name=name).elpd)
    for name in ["grouped", "heavy"]:
        arviz.plot_ppc_dist(store, var_names=name)
        arviz.plot_ppc_interval(store, var_names=name)
        arviz.plot_loo_pit(store, var_names=name)
    arviz.plot_ppc_rootogram(store, var_names="counts")
    assert store.predictions.grouped.shape[2] == 6 and "unseen" in store.predictions


def check_annotated_store(kirch: str, folder: Path) -> None:
    """Kirch still reads a store that zarr-python has added to, and no longer replaces it."""
    zarr.open_group(folder / "post.zarr").attrs["note"] = "checked"
    zarr.open_array(folder / "post.zarr/posterior/kappa").attrs["unit"] = "1/m"
    (folder / "read.kh").write_text('assert mean(read_posterior("post.zarr").kappa) > 0')
    subprocess.run([kirch, "run", folder / "read.kh"], check=True)
    again = subprocess.run([kirch, "run", folder / "job.kh", "--out", folder], capture_output=True, text=True)
    assert again.returncode == 1 and "left as it is" in again.stderr


def check_report(folder: Path) -> None:
    offline = ["--disable-quic", "--disable-background-networking", "--disable-component-update", "--disable-sync"]
    flags = ["--headless", "--disable-gpu", "--no-first-run", f"--user-data-dir={folder / 'profile'}", *offline]
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        flags.append("--no-sandbox")
    command = ["chromium", *flags, "--dump-dom", (folder / "report.html").as_uri()]
    page = subprocess.run(command, capture_output=True, text=True, check=True, timeout=120).stdout
    assert "<title>Posterior post</title>" in page and "converged (hmc" in page and "Seed 0. Kirch" in page
    assert page.count("<svg") == 4 and "&lt;img" in page
    assert not re.search(r"<(img|script|link|iframe)", page)


with tempfile.TemporaryDirectory() as name:
    folder = Path(name)
    (folder / "job.kh").write_text(SCRIPT)
    figures = json.loads(subprocess.check_output([sys.argv[1], "run", folder / "job.kh", "--json", "--out", folder]))
    check_store(folder, figures)
    np.testing.assert_allclose(meshio.read(folder / "u.vtk").point_data["u"].ravel(), figures[0])
    check_report(folder)
    check_laws(sys.argv[1], folder)
    check_annotated_store(sys.argv[1], folder)
print("ArviZ, meshio and Chromium open the exports")
