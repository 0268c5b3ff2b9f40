#!/usr/bin/env bash
# With the oldest supported compiler, checks that the runtime compiles for other systems.
# Needs: rust
set -euo pipefail
source .ci/common.sh

check_other_systems "${runtime[@]}"
