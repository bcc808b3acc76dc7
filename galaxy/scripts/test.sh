#!/usr/bin/env bash
# Run the tests of every tool and workflow, or of the files named, on a new Galaxy with jobs in the images.
set -euo pipefail
paths=()
for path; do paths+=("$(realpath "$path")"); done
# shellcheck source=galaxy/scripts/server.sh
source "$(dirname "$0")/server.sh"
((${#paths[@]})) || mapfile -t paths < <(grep -l '^<tool ' "$PWD"/galaxy/*.xml; ls "$PWD"/galaxy/workflows/*.gxwf.yml)

have_images || { echo "The images are missing. Run: make images" >&2; exit 1; }
make_test_data containers
planemo workflow_lint --report_level warn --fail_level warn galaxy/workflows/*.gxwf.yml
rm -rf "$home/test"
start_galaxy "$home/test" containers
planemo test --engine external_galaxy --galaxy_url "$url" --no_shed_install \
    --galaxy_admin_key "$admin_key" --galaxy_user_key "$user_key" \
    --test_output "$home/test/results.html" --test_output_json "$home/test/results.json" "${paths[@]}"
