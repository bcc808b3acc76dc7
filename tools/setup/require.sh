#!/usr/bin/env bash
# Make sure that each PROGRAM:DEBIAN_PACKAGE is on PATH. As root on Debian, install what is missing.
set -euo pipefail

programs=() packages=()
for pair in "$@"; do
    if ! command -v "${pair%%:*}" >/dev/null; then
        programs+=("${pair%%:*}")
        packages+=("${pair#*:}")
    fi
done
((${#programs[@]})) || exit 0

if ((EUID == 0)) && command -v apt-get >/dev/null; then
    echo "Installing ${packages[*]}" >&2
    apt=(apt-get -qq -o Acquire::Retries=3 -o DPkg::Lock::Timeout=300)
    "${apt[@]}" update
    DEBIAN_FRONTEND=noninteractive "${apt[@]}" install --no-install-recommends "${packages[@]}" >/dev/null
else
    echo "Not on PATH: ${programs[*]}. On Debian or Ubuntu, run: sudo apt-get install ${packages[*]}" >&2
    exit 1
fi
