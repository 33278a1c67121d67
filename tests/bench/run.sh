#!/usr/bin/env bash
# Builds the release programs, and measures them beside their peers.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/../.."

all=(start gateway memory cycles claim crowds load idle cluster workspace agent)
results=build/bench

usage() {
  cat <<END
Usage: tests/bench/run.sh [NAME... | --publish]

  NAME       one of: ${all[*]} (all of these by default), or console
  --publish  also put the table in docs/performance.md, and the plot in docs/images

Needs an otherwise idle machine, and Docker for \`start\` and \`workspace\`. The table, the plot and the figures are left in $results.
Exits with 1 if a target is missed, and with 2 if something could not be measured.
END
}

# Replaces the page's table of figures.
publish() {
  local page
  page=$(awk -v table="$results/table.md" '
    /^\| What +\| Trimus / { while ((getline line <table) > 0) print line; is_old = 1 }
    !/^\|/ { is_old = 0 }
    !is_old' docs/performance.md)
  printf '%s\n' "$page" >docs/performance.md
  cp "$results/performance.svg" docs/images/performance.svg
}

publishes=false
case $* in
  -h | --help) usage && exit ;;
  --publish) publishes=true && shift ;;
esac
(($# > 0)) || set -- "${all[@]}"
groups=(build bench)
for name in "$@"; do
  [[ " ${all[*]} console " == *" $name "* ]] || { echo "There is no benchmark called $name." && usage && exit 2; } >&2
  if [[ $name == console || $name == cluster || $name == agent ]]; then groups+=(test); fi
done

{
  install/dependencies.sh "${groups[@]}" &&
    cmake --preset release --log-level WARNING -DTRIMUS_TESTS=ON &&
    cmake --build --preset release --parallel "$(install/build-jobs.sh)" \
      --target trimus trimus-coordinator trimus-worker bench-report "${@/#/bench-}"
} >&2 || exit 2

rm -rf "$results"
mkdir -p "$results"
failed=()
for name in "$@"; do
  echo "Measuring $name" >&2
  sync # So that none pays for the writes of the one before.
  PATH=$PWD/build/peers:$PATH "build/release/tests/bench/bench-$name" >>"$results/rows.jsonl" || failed+=("$name")
done

status=0
build/release/tests/bench/bench-report "$results/performance.svg" <"$results/rows.jsonl" |
  tee "$results/table.md" || status=$?
((${#failed[@]} == 0)) || { echo "Could not measure: ${failed[*]}" >&2 && exit 2; }
if $publishes && ((status < 2)); then publish; fi
exit "$status"
