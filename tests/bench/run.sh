#!/usr/bin/env bash
# Usage: tests/bench/run.sh [start|console]
# Builds the release programs and measures them. Needs an otherwise idle machine, and Docker for `start`.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/../.."

case ${1:-start} in
  start | console) program=${1:-start}-latency ;;
  *) echo "Usage: tests/bench/run.sh [start|console]" >&2 && exit 2 ;;
esac

install/dependencies.sh build test
cmake --preset release --log-level WARNING -DTRIMUS_TESTS=ON >&2
cmake --build --preset release --parallel "$(install/build-jobs.sh)" \
  --target trimus trimus-coordinator trimus-worker "$program" >&2
exec "build/release/tests/bench/$program"
