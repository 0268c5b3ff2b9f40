#!/usr/bin/env bash
# Installs what the benchmark needs on Debian or Ubuntu: oneTBB, StarPU, libgomp and valgrind with apt,
# and Taskflow from conda-forge into target/taskflow, unless TASKFLOW_PREFIX names another copy.
set -euo pipefail
cd "$(dirname "$0")/.."

.ci/apt-install g++ pkg-config libtbb-dev libstarpu-dev valgrind

prefix=${TASKFLOW_PREFIX:-$PWD/target/taskflow}
[ -f "$prefix/include/taskflow/taskflow.hpp" ] || .ci/conda-install "$prefix" taskflow=4.0
