#!/usr/bin/env bash
# Lint the wrappers and workflows. A warning fails.
set -euo pipefail
# shellcheck source=galaxy/scripts/server.sh
source "$(dirname "$0")/server.sh"

planemo lint --report_level warn --fail_level warn galaxy/*.xml
# The workflows' tests name files that only test.sh makes.
planemo workflow_lint --skip tests --report_level warn --fail_level warn galaxy/workflows/*.gxwf.yml
