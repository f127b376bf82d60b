#!/usr/bin/env bash
# Runs the tests on real components. They mostly wait for pods, so three labs share the files between them.
# Arguments go to Vitest.
set -euo pipefail
cd "$(dirname "$0")/.."
labs=3

test/lab/install >/dev/null
node scripts/build.js
export LOCKSTEP_BUILT=1

pids=()
for lab in $(seq $labs); do
  test/lab/run vitest run --project real --passWithNoTests --shard "$lab/$labs" "$@" &
  pids+=($!)
done
status=0
for pid in "${pids[@]}"; do wait "$pid" || status=1; done
exit $status
