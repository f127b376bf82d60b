name: Lockstep check
description: Says whether Kubernetes manifests will run, before they are applied.
branding: { icon: check-circle, color: blue }

inputs:
  paths:
    description: Files, folders, kustomizations and charts, one on each line.
    default: .
  base:
    description: What runs now. A path, git:REVISION or cluster.
  policy:
    description: Admission policies, one on each line. A path or cluster.
  platform:
    description: What every image must run on, such as linux/arm64, one on each line.
  namespace:
    description: The namespace of objects that name none.
  offline:
    description: Ask no registry. true or false.
    default: 'false'
  strict:
    description: Fail on warnings too. true or false.
    default: 'false'
  args:
    description: More arguments for lockstep check, one on each line.
  working-directory:
    description: The folder that paths count from.
    default: .

outputs:
  status:
    description: The exit status. 0 passed, 1 an error was found, 2 unreadable input, 3 something is unknown.
    value: ${{ steps.check.outputs.status }}
  report:
    description: The path of the Markdown report.
    value: ${{ steps.check.outputs.report }}

runs:
  using: composite
  steps:
    - name: Build Lockstep
      shell: bash
      run: |
        cd "$GITHUB_ACTION_PATH"
        if [[ ! -f dist/bin.js ]]; then
          npm ci --include=dev --ignore-scripts --no-audit --no-fund --loglevel=error
          node scripts/build.js
        fi

    - name: Check
      id: check
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        INPUT_PATHS: ${{ inputs.paths }}
        INPUT_BASE: ${{ inputs.base }}
        INPUT_POLICY: ${{ inputs.policy }}
        INPUT_PLATFORM: ${{ inputs.platform }}
        INPUT_NAMESPACE: ${{ inputs.namespace }}
        INPUT_OFFLINE: ${{ inputs.offline }}
        INPUT_STRICT: ${{ inputs.strict }}
        INPUT_ARGS: ${{ inputs.args }}
      run: |
        args=(check)
        # Adds each line of $2 as one argument, after the prefix $1.
        add() {
          while read -r line; do
            if [[ -n $line ]]; then args+=("$1$line"); fi
          done <<<"${2//$'\r'/}"
        }
        switch() {
          case $2 in
            true | True | TRUE) args+=("--$1") ;;
            false | False | FALSE | '') ;;
            *) echo "lockstep: the input $1 must be true or false" >&2; exit 2 ;;
          esac
        }
        add --base= "$INPUT_BASE"
        add --policy= "$INPUT_POLICY"
        add --platform= "$INPUT_PLATFORM"
        add --namespace= "$INPUT_NAMESPACE"
        switch offline "$INPUT_OFFLINE"
        switch strict "$INPUT_STRICT"
        add '' "$INPUT_ARGS"
        args+=(--output=markdown --)
        add '' "$INPUT_PATHS"

        folder=$(mktemp -d "$RUNNER_TEMP/lockstep.XXXXXX")
        report=$folder/report.md
        status=0
        node "$GITHUB_ACTION_PATH/dist/bin.js" "${args[@]}" >"$report" 2>"$folder/log" </dev/null || status=$?
        if [[ ! -s $report ]]; then
          { printf '## Lockstep could not check\n\n'; sed 's/^/    /' "$folder/log"; } >"$report"
        fi

        # The report quotes manifests, and no line of theirs may act as a workflow command.
        token=$(node -p 'crypto.randomUUID()')
        echo "::stop-commands::$token"
        cat "$folder/log" "$report"
        echo "::$token::"

        # GitHub drops a summary of over 1 MiB.
        head -c 1000000 "$report" >>"$GITHUB_STEP_SUMMARY"
        printf 'status=%s\nreport=%s\n' "$status" "$report" >>"$GITHUB_OUTPUT"
        exit "$status"
