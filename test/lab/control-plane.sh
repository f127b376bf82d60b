# etcd, the API server with RBAC, the controller manager and the scheduler.

start_control_plane() {
  local token
  token=$(openssl rand -hex 16)
  echo "$token,admin,admin,system:masters" >users.csv
  openssl ecparam -name prime256v1 -genkey -noout -out accounts.key
  openssl ec -in accounts.key -pubout -out accounts.pub 2>/dev/null
  cat >kubeconfig <<END
apiVersion: v1
kind: Config
current-context: lab
contexts:
  - {name: lab, context: {cluster: lab, user: admin}}
clusters:
  - {name: lab, cluster: {server: "https://$LAB_ADDRESS:6443", certificate-authority: $PWD/pki/apiserver.crt}}
users:
  - {name: admin, user: {token: "$token"}}
END
  launch etcd etcd --data-dir etcd
  start_api_server

  # The default rate limits would make tests with many objects wait.
  local client=(--kubeconfig kubeconfig --leader-elect=false --secure-port 0 --kube-api-qps 200 --kube-api-burst 400)
  launch controller-manager kube-controller-manager "${client[@]}" \
    --root-ca-file pki/apiserver.crt --service-account-private-key-file accounts.key
  launch scheduler kube-scheduler "${client[@]}"
}

start_api_server() {
  launch api-server kube-apiserver \
    --advertise-address $LAB_ADDRESS --cert-dir pki --etcd-servers http://127.0.0.1:2379 \
    --authorization-mode RBAC --token-auth-file users.csv \
    --service-account-issuer https://kubernetes.default.svc \
    --service-account-key-file accounts.pub --service-account-signing-key-file accounts.key \
    --service-cluster-ip-range $SERVICE_RANGE --kubelet-preferred-address-types InternalIP
  await api-server kubectl get --raw /readyz
}
