#!/usr/bin/env bash
# Rewrite containers/locks/ from pyproject.toml. Needs uv and micromamba.
# PyPI versions that still fit are kept; pass --upgrade for the newest.
set -euo pipefail
cd "$(dirname "$0")/.."

compile() {
    uv pip compile --quiet --no-header --no-annotate --python-version 3.11 \
        --python-platform x86_64-manylinux_2_36 pyproject.toml "$@"
}
compile --output-file containers/locks/slim.txt "$@"
compile --output-file containers/locks/train.txt --extra train --constraint containers/locks/slim.txt "$@"

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
micromamba create --dry-run --json --yes --prefix "$scratch/env" --platform linux-64 \
    --override-channels --channel conda-forge python=3.11 pip pytorch-cpu >"$scratch/solution.json"
python3 -c '
import json, sys
packages = json.load(sys.stdin)["actions"]["LINK"]
print(*sorted("{name}={version}={build}".format(**package) for package in packages), sep="\n")
' <"$scratch/solution.json" >containers/locks/torch-cpu.txt
