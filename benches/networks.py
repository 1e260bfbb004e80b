"""Generated networks, as files for Kirch and for the Eigen baseline."""

import functools
import json
import math
import random
from pathlib import Path

from measure import WORK

Point = tuple[float, float]
Line = tuple[Point, Point]


def streets(edges: int) -> list[Line]:
    """A jittered grid without a quarter of its edges, so that the mean degree is 3, as in cities."""
    side = round(math.sqrt(edges / 1.5))
    at = {
        (i, j): (i + random.uniform(-0.3, 0.3), j + random.uniform(-0.3, 0.3)) for i in range(side) for j in range(side)
    }
    pairs = [((i, j), far) for i, j in at for far in [(i + 1, j), (i, j + 1)] if far in at]
    return [(at[near], at[far]) for near, far in pairs if random.random() < 0.75]


def tree(edges: int) -> list[Line]:
    points: list[Point] = [(0.0, 0.0)]
    lines = []
    for _ in range(edges):
        x, y = random.choice(points[-200:])
        length, angle = random.uniform(0.4, 1.6), random.uniform(0, 2 * math.pi)
        points.append((x + length * math.cos(angle), y + length * math.sin(angle)))
        lines.append(((x, y), points[-1]))
    return lines


@functools.cache
def network(kind: str, edges: int, h: float) -> Path:
    """A folder with network.geojson and, for the baseline, its mesh."""
    random.seed(1)
    lines = {"streets": streets, "tree": tree}[kind](edges)
    folder = WORK / f"{kind}-{edges}-{h}"
    folder.mkdir()
    features = [{"type": "Feature", "geometry": {"type": "LineString", "coordinates": line}} for line in lines]
    flat = {"type": "name", "properties": {"name": "EPSG:3857"}}
    (folder / "network.geojson").write_text(
        json.dumps({"type": "FeatureCollection", "crs": flat, "features": features})
    )

    nodes: dict[Point, int] = {}
    elements = ["from,to,length\n"]
    for start, end in lines:
        count = math.ceil(math.dist(start, end) / h)
        inner = [
            (start[0] + (end[0] - start[0]) * k / count, start[1] + (end[1] - start[1]) * k / count)
            for k in range(1, count)
        ]
        path = [nodes.setdefault(point, len(nodes)) for point in [start, *inner, end]]
        elements += [f"{a},{b},{math.dist(start, end) / count}\n" for a, b in zip(path, path[1:])]
    (folder / "elements.csv").write_text("".join(elements))
    (folder / "readings.csv").write_text("x,y,reading,noise_sd\n" + "".join(f"{x},{y},0,1\n" for x, y in nodes))
    return folder
