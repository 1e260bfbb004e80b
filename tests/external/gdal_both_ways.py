"""Kirch reads the GeoPackages and shapefiles that GDAL writes, and GDAL reads what Kirch writes.

Usage: python gdal_both_ways.py KIRCH
"""

import json
import math
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

KIRCH = str(Path(sys.argv[1]).resolve())
LONG_ID = 123456789012345678
# A place for each system: metres, feet, old datums, degrees, and two maps that distort.
PLACES = {
    25832: (8.0, 50.0),
    4647: (8.0, 50.0),
    2263: (-73.9, 40.7),
    27700: (-1.5, 52.5),
    28992: (5.1, 52.1),
    2056: (8.5, 47.4),
    2154: (2.3, 48.8),
    5514: (14.4, 50.1),
    31370: (4.4, 50.8),
    2193: (174.8, -41.3),
    4301: (139.7, 35.6),
    4326: (8.0, 50.0),
    3857: (10.7, 60.0),
    3413: (-40.0, 85.0),
}
METRES_PER_UNIT = {2263: 1200 / 3937}
# In metres. GDAL picks among several shifts for a datum, and Kirch's table has one.
DATUM_TOLERANCE = 12

Feature = dict[str, Any]


def run(folder: Path, *command: str) -> str:
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, f"{command}: {done.stderr}"
    assert command[0] == KIRCH or "ERROR" not in done.stderr, f"{command}: {done.stderr}"
    return done.stdout


def kirch(folder: Path, script: str) -> None:
    (folder / "job.kh").write_text(script)
    run(folder, KIRCH, "run", "job.kh")


def by_gdal(folder: Path, name: str, *options: str) -> list[Feature]:
    features: list[Feature] = json.loads(run(folder, "ogr2ogr", "-f", "GeoJSON", "/vsistdout/", name, *options))[
        "features"
    ]
    return features


def write_inputs(folder: Path, code: int) -> list[list[float]]:
    """Two pipes and a gauge at their junction, in each format. Gives the three vertices in degrees."""
    lon, lat = PLACES[code]
    corners = [[lon, lat], [lon + 0.01, lat], [lon + 0.01, lat + 0.01]]

    def write(name: str, rows: list[tuple[Feature, str, object]]) -> None:
        features = [
            {"type": "Feature", "properties": properties, "geometry": {"type": kind, "coordinates": coordinates}}
            for properties, kind, coordinates in rows
        ]
        (folder / f"{name}.geojson").write_text(json.dumps({"type": "FeatureCollection", "features": features}))
        convert = ["ogr2ogr", "-t_srs", f"EPSG:{code}"]
        run(folder, *convert, f"{name}.shp", f"{name}.geojson")
        run(folder, *convert, "-append", "-nlt", "PROMOTE_TO_MULTI", "-nln", name, "town.gpkg", f"{name}.geojson")

    first = {"name": "Straße", "bore": 0.1, "asset": LONG_ID}
    second = {"name": None, "bore": 0.5, "asset": LONG_ID + 1}
    write("pipes", [(first, "LineString", corners[:2]), (second, "LineString", corners[1:])])
    write("gauges", [({"site": "007", "level": 2.5}, "Point", corners[1])])
    return corners


def check_system(folder: Path, code: int, pipes: str, gauges: str, corners: list[list[float]]) -> None:
    unit = METRES_PER_UNIT.get(code, 1)
    lon, lat = corners[1]
    kirch(
        folder,
        f"""
        let G = read_graph("{pipes}")
        assert abs(length(G) * {unit} / length(read_graph("pipes.geojson")) - 1) < 0.002
        assert count(components(G)) == 1 and count(edges(G, "name", "Straße")) == 1
        assert count(edges(G, "asset", "{LONG_ID}")) == 1
        let T = read_table("{gauges}")
        assert T.level == [2.5]
        let from_junction = distance(G, locate(G, T.x, T.y, tolerance = 1e-6))
        let in_degrees = locate(G, {lon}, {lat}, tolerance = {DATUM_TOLERANCE}, coordinates = "degrees")
        assert from_junction(in_degrees) < {DATUM_TOLERANCE}
        let d = field(attribute(G, "bore"), mesh(G, h = 300))
        save d to "out.gpkg"; save d to "out.geojson"
        save table(locate(G, T.x, T.y), site = T.site) to "points.gpkg"
        """,
    )
    expected = by_gdal(folder, pipes, "-t_srs", "EPSG:4326", "-explodecollections", "-sql", "SELECT * FROM pipes")
    for name in ["out.gpkg", "out.geojson"]:
        found = by_gdal(folder, name, "-t_srs", "EPSG:4326")
        assert [row["properties"]["d"] for row in found] == [0.1, 0.5], name
        assert found[0]["properties"]["name"] == "Straße" and found[1]["properties"]["asset"] == LONG_ID + 1
        for ours, theirs in zip(found, expected, strict=True):
            for a, b in zip(ours["geometry"]["coordinates"], theirs["geometry"]["coordinates"], strict=True):
                assert math.dist(a, b) < 1e-7, (code, pipes, name, a, b)
    [point] = by_gdal(folder, "points.gpkg", "-t_srs", "EPSG:4326")
    assert point["properties"]["site"] == "007" and math.dist(point["geometry"]["coordinates"], corners[1]) < 1e-6


def check_heights_and_measures(folder: Path) -> None:
    (folder / "line.csv").write_text('WKT,n\n"LINESTRING ZM (1000 0 0 7,1003 0 4 99)",1\n')
    for extension in ["shp", "gpkg"]:
        for dimensions, length in {"XY": 3, "XYM": 3, "XYZ": 5, "XYZM": 5}.items():
            name = f"{dimensions}.{extension}"
            run(folder, "ogr2ogr", "-nlt", dimensions.replace("XY", "LINESTRING"), "-dim", dimensions, name, "line.csv")
            kirch(folder, f'let G = read_graph("{name}"); assert length(G) == {length}; save G to "back.gpkg"')
            [back] = by_gdal(folder, "back.gpkg")
            assert math.dist(*back["geometry"]["coordinates"]) == length


def check_missing_system(folder: Path) -> None:
    (folder / "bare.csv").write_text('WKT,n\n"LINESTRING (8 50,8.01 50)",1\n')
    run(folder, "ogr2ogr", "bare.gpkg", "bare.csv")
    run(folder, "ogr2ogr", "bare.shp", "bare.gpkg")
    for name in ["bare.gpkg", "bare.shp"]:
        (folder / "job.kh").write_text(f'print read_graph("{name}")')
        done = subprocess.run([KIRCH, "run", "job.kh"], cwd=folder, capture_output=True, text=True)
        assert done.returncode == 1 and "could be degrees or flat" in done.stderr, name


def check_triangles(folder: Path) -> None:
    mesh = Path(__file__).resolve().parents[1] / "scripts/data/plate.msh"
    kirch(folder, f'let f = field(2, read_mesh("{mesh}")); save f to "plate.gpkg"')
    rows = by_gdal(folder, "plate.gpkg")
    assert rows and all(row["geometry"]["type"] == "Polygon" and row["properties"]["f"] == 2 for row in rows)


for code in PLACES:
    with tempfile.TemporaryDirectory() as name:
        corners = write_inputs(Path(name), code)
        check_system(Path(name), code, "town.gpkg", "town.gpkg", corners)
        check_system(Path(name), code, "pipes.shp", "gauges.shp", corners)
with tempfile.TemporaryDirectory() as name:
    check_heights_and_measures(Path(name))
    check_missing_system(Path(name))
    check_triangles(Path(name))
print("Kirch and GDAL read each other's files")
