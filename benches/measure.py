"""Building, running and timing Kirch and its peers."""

import functools
import json
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
SCRATCH = tempfile.TemporaryDirectory()
WORK = Path(SCRATCH.name)
ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "NUMBA_NUM_THREADS": "1"}


@dataclass
class Run:
    wall: float
    cpu: float
    megabytes: float
    printed: str

    @property
    def values(self) -> list[float]:
        return json.loads(self.printed.splitlines()[-1])


def measure(*command: str | Path, stdin: str = "", **environment: str) -> Run:
    """GNU time reports the peak memory, because a child of Python would inherit Python's."""
    start, before = time.perf_counter(), os.times()
    timed = ["time", "--format=%M", f"--output={WORK / 'peak'}", *command]
    done = subprocess.run(
        timed, input=stdin, capture_output=True, text=True, cwd=WORK, env=os.environ | ONE_THREAD | environment
    )
    wall, after = time.perf_counter() - start, os.times()
    if done.returncode:
        sys.exit(done.stderr)
    cpu = after.children_user + after.children_system - before.children_user - before.children_system
    return Run(wall, cpu, int((WORK / "peak").read_text()) / 1024, done.stdout)


@functools.cache
def built(name: str) -> Path:
    """The executable of one of the crate's targets."""
    target = ["--bench", name] if name == "kernels" else []
    messages = subprocess.check_output(
        ["cargo", "build", "--release", "--message-format=json", *target], cwd=HERE, text=True
    )
    artifacts = [json.loads(line) for line in messages.splitlines()]
    return next(Path(one["executable"]) for one in artifacts if one.get("executable") and one["target"]["name"] == name)


def script_file(script: str) -> Path:
    (WORK / "script.kh").write_text(script)
    return WORK / "script.kh"


def kirch(script: str | Path, *settings: str, threads: int = 1, simd: str = "") -> Run:
    path = script if isinstance(script, Path) else script_file(script)
    options = [f"--set={setting}" for setting in settings]
    return measure(built("kirch"), "run", path, "--json", f"--threads={threads}", *options, KIRCH_SIMD=simd)


def kernels(mode: str, script: str = "") -> Run:
    return measure(built("kernels"), mode, *([script_file(script)] if script else []))


def peer(name: str, *arguments: str) -> Run:
    return measure(sys.executable, HERE / "peers" / name, *arguments)


@functools.cache
def eigen_program() -> Path:
    flags = ["-O3", "-march=native", "-DNDEBUG", "-I/usr/include/eigen3"]
    subprocess.run(["g++", *flags, HERE / "peers/eigen_pcn.cpp", "-o", WORK / "eigen_pcn"], check=True)
    return WORK / "eigen_pcn"


def eigen_step(folder: Path, steps: int) -> float:
    return float(measure(eigen_program(), folder / "elements.csv", folder / "readings.csv", str(steps)).printed) / 1e6


def duration(seconds: float) -> str:
    unit, factor = ("s", 1.0) if seconds >= 1 else ("ms", 1e3) if seconds >= 1e-3 else ("µs", 1e6)
    return f"{seconds * factor:.3g} {unit}"


def row(*cells: str) -> None:
    print("|", " | ".join(cells), "|", flush=True)


def versus(name: str, own: float, peer_name: str, peers: float, target: str = "") -> None:
    row(name, duration(own), f"{peer_name} {duration(peers)}", f"{peers / own:.1f}x", target)
