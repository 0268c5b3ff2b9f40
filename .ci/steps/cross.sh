#!/usr/bin/env bash
# With the oldest supported compiler, checks that the runtime compiles for other systems.
# Needs: rust
set -euo pipefail
source .ci/common.sh

# The tests of laneway use Unix file descriptors.
windows_targets=--lib
check_other_systems "${runtime[@]}"
