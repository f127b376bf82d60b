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
    # It kills the API server.
    kube-watch.*) echo 3 ;;
    *) echo 2 ;;
  esac
}
files=()
for file in test/real/*.test.ts; do files[$(lab_of "$file")]+=" $file"; done

pids=()
for list in "${files[@]}"; do
  test/lab/run vitest run --project real $list "$@" &
  pids+=($!)
done
status=0
for pid in "${pids[@]}"; do wait "$pid" || status=1; done
exit $status
