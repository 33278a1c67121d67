#!/usr/bin/env bash
# Usage: tests/console/screenshots.sh [DIRECTORY [PATTERN]]
# Fills a throwaway instance with real tasks, and saves every page of its console: light, dark and at phone width.
# PATTERN picks pages by name, as in 'task-.*'.
set -euo pipefail
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
out=$(realpath -m "${1:-$root/build/screenshots}")
cd "$root"

install/dependencies.sh build test
cmake --preset release --log-level WARNING -DTRIMUS_TESTS=ON >&2
cmake --build --preset release --parallel "$(install/build-jobs.sh)" \
  --target trimus trimus-coordinator trimus-worker console-screenshots >&2
build/release/tests/console/console-screenshots "$out" "${2:-.*}"
echo "$out"
