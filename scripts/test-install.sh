#!/usr/bin/env bash
# Installs the last commit as users do, from `npm pack` and from a git URL, and runs the example with each.
set -euo pipefail
project=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

try() {
  mkdir "$scratch/$1"
  cd "$scratch/$1"
  echo '{"type": "module"}' >package.json
  npm install --silent --no-audit --no-fund --prefer-offline "$2"

  local example=node_modules/kube-lockstep/examples/upgrade status=0
  node_modules/.bin/lockstep check $example/new.yaml --base $example/old.yaml --policy $example/policy.yaml --offline \
    >report.txt || status=$?
  ((status == 1)) && grep -q split-upgrade report.txt || { echo "$1: the example ended with $status" >&2; exit 1; }

  cp "$project/test/support/library-user.ts" .
  "$project/node_modules/.bin/tsc" --strict --module nodenext --target es2023 \
    --types node --typeRoots "$project/node_modules/@types" library-user.ts
  node library-user.js $example
  echo "installed from $1: the command, the library and its types work"
}

git clone -q "$project" "$scratch/clone"
ln -s "$project/node_modules" "$scratch/clone/node_modules"
(cd "$scratch/clone" && npm pack --silent --pack-destination "$scratch" >/dev/null)
try archive "$scratch"/kube-lockstep-*.tgz
try git "git+file://$project#$(git -C "$project" rev-parse HEAD)"
