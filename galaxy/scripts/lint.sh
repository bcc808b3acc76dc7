#!/usr/bin/env bash
# Lint the wrappers. A warning fails. test.sh lints the workflows, once the inputs of their tests exist.
set -euo pipefail
# shellcheck source=galaxy/scripts/server.sh
source "$(dirname "$0")/server.sh"

planemo lint --report_level warn --fail_level warn galaxy/*.xml
