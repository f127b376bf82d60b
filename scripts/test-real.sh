#!/usr/bin/env bash
# Runs the tests on real components. They mostly wait for pods, so several labs share the files between them.
# Arguments go to Vitest.
set -euo pipefail
cd "$(dirname "$0")/.."

test/lab/install >/dev/null
node scripts/build.js
export LOCKSTEP_BUILT=1

# The first three take about equally long.
lab_of() {
  case ${1##*/} in
    rotate-* | watch.* | status-page.*) echo 0 ;;
    controller-* | installed.*) echo 1 ;;
    # One kills the API server, and the other reads the whole cluster.
    kube-watch.* | manual.*) echo 3 ;;
    *) echo 2 ;;
  esac
}
files=()
for file in test/real/*.test.ts; do files[$(lab_of "$file")]+=" $file"; done

run_lab() {
  test/lab/run vitest run --project real ${files[$1]} "${@:2}"
}

# It needs a lab to itself. With Vitest's --retry, it gets a second try too.
fault_run() {
  test/lab/run node bench/faults.js || { [[ " $* " == *' --retry '* ]] && test/lab/run node bench/faults.js; }
}

pids=()
for lab in 0 1 2; do
  run_lab $lab "$@" &
  pids+=($!)
done
{ run_lab 3 "$@" && fault_run "$@"; } &
pids+=($!)
status=0
for pid in "${pids[@]}"; do wait "$pid" || status=1; done
exit $status
