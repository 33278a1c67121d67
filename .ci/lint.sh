#!/usr/bin/env bash
# Usage: .ci/lint.sh [BUILD_DIRECTORY]
# Runs every linter, even after one has failed. The build must have been configured with the tests.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
build=${1:-build/release}

install/dependencies.sh lint

# Tracked or new, and not deleted.
sources() {
  local file
  git ls-files -z --cached --others --exclude-standard -- "$@" | while IFS= read -r -d '' file; do
    if [[ -f $file ]]; then printf '%s\0' "$file"; fi
  done
}

failed=()
# check NAME PATTERNS COMMAND...: runs the command on the files that match.
check() {
  local name=$1 patterns files
  read -r -a patterns <<<"$2"
  shift 2
  mapfile -d '' files < <(sources "${patterns[@]}")
  echo "$name: ${#files[@]} files"
  ((${#files[@]} > 0)) && "$@" "${files[@]}" || failed+=("$name")
}

ruff=(build/ruff/bin/ruff --config .ci/ruff.toml)
check clang-format '*.cpp *.h' clang-format-22 --dry-run --Werror
check clang-tidy '*.cpp' python3 .ci/tidy.py --jobs "$(install/build-jobs.sh)" "$build"
check shellcheck '*.sh *.bash .ci/run install/debian/*' shellcheck
check 'ruff check' '*.py' "${ruff[@]}" check --no-cache
check 'ruff format' '*.py' "${ruff[@]}" format --no-cache --diff
echo "tsc: the console"
tsc --noEmit --project coordinator/console/tsconfig.json || failed+=(tsc)

if ((${#failed[@]} > 0)); then
  printf 'lint failed: %s\n' "${failed[@]}"
  exit 1
fi
echo "lint is clean"
