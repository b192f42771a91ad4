#!/bin/bash
# The node's first process. The addresses are those of guest.rs. If this ends, so does QEMU.
set -eu
export PATH=/mnt:/usr/sbin:/usr/bin:/sbin:/bin

mkdir -p /dev/pts
mount -t devpts devpts /dev/pts
mount -t cgroup2 cgroup2 /sys/fs/cgroup
mount --make-rshared /
# As under systemd. In the root cgroup, each thread of a daemon would outweigh all pods together.
mkdir /sys/fs/cgroup/system
echo $$ >/sys/fs/cgroup/system/cgroup.procs
echo +cpu >/sys/fs/cgroup/cgroup.subtree_control
echo 20 >/sys/fs/cgroup/system/cpu.weight
modprobe -a virtio_net overlay nf_conntrack bridge
tr -d - </proc/sys/kernel/random/uuid >/etc/machine-id
echo node >/proc/sys/kernel/hostname
echo 1 >/proc/sys/net/ipv4/ip_forward

ip link set lo up
ip link set eth0 up
ip address add 10.200.0.2/24 dev eth0
ip route add default via 10.200.0.1

mkdir -p /etc/cni/net.d
cat >/etc/cni/net.d/pods.conflist <<'JSON'
{"cniVersion": "1.0.0", "name": "pods", "plugins": [
  {"type": "ptp", "ipam": {"type": "host-local", "subnet": "10.201.0.0/24", "routes": [{"dst": "0.0.0.0/0"}]}}
]}
JSON
cat >/etc/containerd/config.toml <<'TOML'
version = 2
[plugins."io.containerd.grpc.v1.cri"]
  sandbox_image = "localhost/idle:1"
  disable_apparmor = true
  [plugins."io.containerd.grpc.v1.cri".cni]
    bin_dir = "/usr/lib/cni"
TOML
cat >/etc/kubelet.yaml <<'YAML'
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
cgroupDriver: cgroupfs
authentication: {x509: {clientCAFile: /mnt/ca.crt}}
# Nothing answers there, but without one the kubelet warns of every pod.
clusterDNS: [10.96.0.10]
# How soon a Secret that appears reaches its volume.
syncFrequency: 20s
YAML

containerd --log-level warn &
until [[ -S /run/containerd/containerd.sock ]]; do sleep 0.2; done
for name in tenure idle; do
  ctr --namespace k8s.io images import --base-name "localhost/$name" "/mnt/$name.tar"
done
kube-proxy --kubeconfig /mnt/kube-proxy.kubeconfig --cluster-cidr 10.201.0.0/24 &
kubelet --kubeconfig /mnt/kubelet.kubeconfig --config /etc/kubelet.yaml --node-ip 10.200.0.2 \
  --housekeeping-interval 1m &
wait -n
