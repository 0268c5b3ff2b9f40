#!/usr/bin/env bash
# Lints the shell scripts.
set -euo pipefail

.ci/apt-install shellcheck
git ls-files -z '*.sh' .ci/run .ci/public-api .ci/*-install | xargs -0 shellcheck
