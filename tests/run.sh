#!/usr/bin/env bash
# Installs what the tests need, builds, and runs them.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

usage() {
  cat <<'END'
Usage: tests/run.sh [--no-skips] [--preset release|debug|asan|tsan] [FILTER]

  --no-skips  a test that needs what this machine lacks is a failure
  FILTER      only the cases whose PROGRAM/Suite.Case holds this text; * stands for anything

Example: tests/run.sh --preset asan cli-tests/Profile
END
}

preset=release
options=()
filter=()
while (($# > 0)); do
  case $1 in
    -h | --help) usage && exit ;;
    --no-skips) options+=("$1") ;;
    --preset=*) preset=${1#*=} ;;
    --preset) shift && preset=${1:?--preset needs a name} ;;
    -*) usage >&2 && exit 2 ;;
    *) filter+=("$1") ;;
  esac
  shift
done
((${#filter[@]} <= 1)) || { usage >&2 && exit 2; }

groups=(build test)
[[ $preset != [at]san ]] || groups+=(fuzz)
install/dependencies.sh "${groups[@]}"
# A newer compiler's new warning should stop CI, and not a user.
cmake --preset "$preset" --log-level WARNING -DTRIMUS_TESTS=ON -DTRIMUS_WERROR="$([[ -n ${CI:-} ]] && echo ON || echo OFF)"
cmake --build --preset "$preset" --parallel "$(install/build-jobs.sh)"
exec python3 tests/run_cases.py "${options[@]}" "build/$preset" "${filter[@]}"
