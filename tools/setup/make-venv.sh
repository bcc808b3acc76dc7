#!/usr/bin/env bash
# Make VENV if it is missing, and give the other arguments to its installer. PYTHON picks the interpreter.
set -euo pipefail

venv=${1:?usage: $0 VENV REQUIREMENT...}
shift
python=${PYTHON:-python3}

if [[ ! -x $venv/bin/pip ]]; then
    "$(dirname "$0")/require.sh" "$python:python3-venv"
    if ! "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))'; then
        echo "hapweave needs Python 3.11 or later. Name one, as in: make demo PYTHON=python3.12" >&2
        exit 1
    fi
    "$python" -m venv "$venv"
fi
[[ -x $venv/bin/uv ]] || "$venv/bin/pip" install --quiet uv
# uv is many times faster, but only pip reads a site's pip.conf.
"$venv/bin/uv" pip install --quiet --compile-bytecode --python "$venv/bin/python" "$@" ||
    "$venv/bin/pip" install "$@"
