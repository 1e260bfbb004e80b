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
import meshio
import numpy as np
import xarray
import zarr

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


def check_store(folder: Path, figures: list[list[float]]) -> None:
    store = arviz.from_datatree(xarray.open_datatree(folder / "post.zarr", engine="zarr", consolidated=False))
    assert set(store.posterior) == {"kappa", "u", "p"} and store.posterior.sizes["chain"] == 4
    assert set(store.posterior_predictive) == {"reading"}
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
    check_annotated_store(sys.argv[1], folder)
print("ArviZ, meshio and Chromium open the exports")
