# What kind must be told about the node that ./build makes. e2e/kind adds the list of nodes.
kind: Cluster
apiVersion: kind.x-k8s.io/v1alpha4
# files/usr/local/bin/join-network does the work of both.
networking: {disableDefaultCNI: true, kubeProxyMode: none}
kubeadmConfigPatches:
  # Debian's etcd is too old for the probes that kubeadm would give its pod, so systemd runs it.
  # On a busy machine the other two would miss a renewal of their leases, and exit.
  - |
    kind: ClusterConfiguration
    imageRepository: lab.test
    etcd: {external: {endpoints: ["http://127.0.0.1:2379"]}}
    controllerManager: {extraArgs: {leader-elect: "false"}}
    scheduler: {extraArgs: {leader-elect: "false"}}
  - |
    kind: InitConfiguration
    skipPhases: [preflight, addon/kube-proxy, addon/coredns]
  # Where Docker itself runs without CAP_SYS_RESOURCE, the kubelet can neither lower its OOM score nor raise its limits.
  - |
    kind: KubeletConfiguration
    cgroupRoot: /
    makeIPTablesUtilChains: false
    oomScoreAdj: 0
    featureGates: {KubeletInUserNamespace: true}
