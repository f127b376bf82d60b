# The lab's network and registry, and how its components are started.

LAB_ADDRESS=10.244.0.1
SERVICE_RANGE=10.96.0.0/16

# launch NAME PROGRAM [ARG...]
launch() {
  local name=$1
  shift
  "$@" </dev/null >>"$LOCKSTEP_LAB/$name.log" 2>&1 &
  echo $! >"$LOCKSTEP_LAB/$name.pid"
}

# await NAME PROBE [ARG...]
await() {
  local name=$1 deadline=$((SECONDS + 240))
  shift
  until "$@" &>/dev/null; do
    if ((SECONDS > deadline)); then
      echo "lab: $name did not start. The end of its log:" >&2
      tail -n 30 "$LOCKSTEP_LAB/$name.log" >&2
      exit 1
    fi
    sleep 0.3
  done
}

start_network() {
  ip -batch - <<END
link set lo up
link add lab0 type bridge
address add $LAB_ADDRESS/24 dev lab0
link set lab0 up
route add $SERVICE_RANGE dev lab0
END
}

start_registry() {
  printf '%s\n' 'version: 0.1' 'http: {addr: ":5000"}' \
    "storage: {delete: {enabled: true}, filesystem: {rootdirectory: $PWD/registry}}" >registry.yml
  launch registry docker-registry serve registry.yml
  await registry crane catalog localhost:5000
  lab-image busybox
  lab-image redis redis-server redis-cli
}
