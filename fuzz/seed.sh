#!/usr/bin/env bash
# Makes the fuzzers' first corpus from the tests and examples.
set -euo pipefail
cd "$(dirname "$0")"
mkdir -p corpus/script corpus/readers
cp ../scripts/*.kh ../stdlib/*.kh ../tests/scripts/*.{kh,repl} corpus/script
cargo run --quiet --release --manifest-path ../Cargo.toml -- run store.kh --out target

# In the order of READERS in fuzz_targets/readers.rs.
data=../tests/scripts/data
patterns=("$data/*.geojson" "$data/*.graphml" "$data/*.swc" "$data/pipes.csv" "$data/*.csv" "$data/*.msh" target/a.zarr/zarr.json)
for reader in "${!patterns[@]}"; do
  for file in ${patterns[reader]}; do
    { printf "\\$reader"; cat "$file"; } >"corpus/readers/$reader-$(basename "$file")"
  done
done
