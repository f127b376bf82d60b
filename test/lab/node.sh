# containerd, the kubelet and kube-proxy, set up to run without cgroups.

start_node() {
  protect_machine
  start_runtime

  cat >kubelet.yaml <<END
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
authentication: {anonymous: {enabled: true}, webhook: {enabled: false}}
authorization: {mode: AlwaysAllow}
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
# Mounted ConfigMaps follow their source within this time.
syncFrequency: 2s
maxPods: 240
resolvConf: ""
# The rest keeps the kubelet away from the machine's cgroups, disk and firewall.
featureGates: {KubeletInUserNamespace: true}
cgroupsPerQOS: false
enforceNodeAllocatable: []
failCgroupV1: false
failSwapOn: false
oomScoreAdj: 0
evictionHard: {imagefs.available: "0%", nodefs.available: "0%"}
imageGCHighThresholdPercent: 100
makeIPTablesUtilChains: false
END
  local node=(--kubeconfig kubeconfig --hostname-override node)
  launch kubelet kubelet "${node[@]}" --config kubelet.yaml --cert-dir kubelet-pki --node-ip $LAB_ADDRESS
  await kubelet kubectl wait --for condition=Ready --timeout 1s node/node
  launch proxy kube-proxy "${node[@]}" --proxy-mode nftables --masquerade-all --oom-score-adj 0 \
    --conntrack-max-per-core 0 --conntrack-tcp-timeout-close-wait 0 --conntrack-tcp-timeout-established 0
}

# A kubelet writes to the machine's folders, cgroups and kernel settings. Here it gets copies, or read-only views.
protect_machine() {
  local folder setting
  mount --make-rshared /
  for folder in /opt /run /var/lib/cni /var/lib/kubelet /var/log; do
    mkdir -p $folder
    mount -t tmpfs lab $folder
  done
  for folder in /proc/sys/fs /proc/sys/kernel /proc/sys/vm; do mount --bind $folder $folder; done
  for folder in /proc/sys/fs /proc/sys/kernel /proc/sys/vm $(findmnt -rn -t cgroup,cgroup2 -o TARGET); do
    mount -o remount,bind,ro "$folder"
  done
  # It starts only once it sees these values.
  mkdir settings
  for setting in vm/overcommit_memory:1 vm/panic_on_oom:0 kernel/panic:10 kernel/panic_on_oops:1; do
    echo "${setting#*:}" >"settings/${setting#*/}"
    mount --bind "settings/${setting#*/}" "/proc/sys/${setting%:*}"
  done
}

start_runtime() {
  mkdir networks
  cat >networks/lab.conflist <<END
{
  "cniVersion": "0.4.0",
  "name": "lab",
  "plugins": [{
    "type": "bridge", "bridge": "lab0", "isGateway": true, "hairpinMode": true,
    "ipam": {"type": "host-local", "subnet": "${LAB_ADDRESS%.*}.0/24", "routes": [{"dst": "$SERVICE_RANGE"}]}
  }]
}
END
  cat >containerd.toml <<END
version = 2
root = "$PWD/containerd"

[plugins."io.containerd.grpc.v1.cri"]
disable_apparmor = true
disable_cgroup = true
restrict_oom_score_adj = true
sandbox_image = "localhost:5000/busybox:1"

[plugins."io.containerd.grpc.v1.cri".cni]
bin_dir = "/usr/lib/cni"
conf_dir = "$PWD/networks"

[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]
runtime_type = "io.containerd.runc.v2"
options = {BinaryName = "$(command -v lab-runc)"}
END
  launch containerd containerd --config containerd.toml
  await containerd ctr version
}
