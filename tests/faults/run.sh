#!/usr/bin/env bash
# Usage: tests/faults/run.sh run|check|comeback [--help]
# Builds the release programs and the fault harness, and runs that. `run` needs root and Docker.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/../.."

install/dependencies.sh build test
cmake --preset release --log-level WARNING -DTRIMUS_TESTS=ON >&2
cmake --build --preset release --parallel "$(install/build-jobs.sh)" --target fault-run >&2
exec build/release/tests/faults/fault-run "$@"
