#!/usr/bin/env bash
# Installs clang, builds the fuzzers under ASan and UBSan, and runs each in turn.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/../.."

mapfile -t targets < <(basename -a tests/fuzz/corpus/*/)

usage() {
  cat <<END
Usage: tests/fuzz/run.sh [TARGET] [SECONDS]

  TARGET   one of: ${targets[*]}. Without it, all
  SECONDS  for each target (600). With 0, it runs only the saved inputs

Example: tests/fuzz/run.sh dns 60
END
}

seconds=600
chosen=()
for argument in "$@"; do
  if [[ $argument == -h || $argument == --help ]]; then
    usage && exit
  elif [[ $argument =~ ^(0|[1-9][0-9]*)$ ]]; then
    seconds=$argument
  elif [[ " ${targets[*]} " == *" $argument "* ]]; then
    chosen+=("$argument")
  else
    echo "fuzz: $argument is neither a target nor a number of seconds" >&2
    usage >&2 && exit 2
  fi
done
((${#chosen[@]} > 0)) || chosen=("${targets[@]}")

install/dependencies.sh build fuzz
cmake --preset fuzz --log-level WARNING
cmake --build build/fuzz --parallel "$(install/build-jobs.sh)" --target "${chosen[@]/#/fuzz-}"

limit=-max_total_time=$seconds
((seconds > 0)) || limit=-runs=0
failed=0
for target in "${chosen[@]}"; do
  work=$PWD/build/fuzz/runs/$target
  mkdir -p "$work/corpus"
  echo "fuzz: $target, for $seconds s"
  # The fault that is looked for may be a write outside a directory, so a fuzzer can write only to its own.
  if bwrap --ro-bind / / --dev /dev --bind "$work" "$work" --unshare-net --cap-drop ALL --die-with-parent \
    --setenv TMPDIR /dev/shm --setenv UBSAN_OPTIONS print_stacktrace=1 \
    "build/fuzz/bin/fuzz-$target" "$limit" -max_len=4096 -timeout=10 -artifact_prefix="$work/" \
    -dict="tests/fuzz/dictionaries/$target.dict" "$work/corpus" "tests/fuzz/corpus/$target" >"$work/log" 2>&1; then
    tail -n 1 "$work/log"
  else
    failed=1
    tail -n 60 "$work/log"
    echo "fuzz: $target failed; see $work/log. Once it is fixed, keep its input in tests/fuzz/corpus/$target" >&2
  fi
done
exit "$failed"
