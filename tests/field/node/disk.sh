#!/usr/bin/env bash
# Builds the node's kernel, initrd and disk from Debian's packages, into a new folder.
set -euo pipefail
(($# == 1)) || { echo "usage: $0 NEW_FOLDER" >&2; exit 2; }
mkdir "$1"
cd "$1"

packages=(
  linux-image-cloud-amd64 udev kmod mount
  containerd runc containernetworking-plugins iproute2 iptables conntrack
  busybox-static
)
mmdebstrap --variant=essential --include="${packages[*]}" bookworm root

# All that a run decides is on its second disk, so this one is built once.
cat >root/sbin/start-node <<'INIT'
#!/bin/sh
mount -o ro /dev/vdb /mnt && exec /mnt/boot.sh
INIT
chmod +x root/sbin/start-node
# mmdebstrap copies this machine's, whose servers the node cannot reach.
: >root/etc/resolv.conf

cp root/boot/vmlinuz-* kernel
cp root/boot/initrd.img-* initrd
cp root/bin/busybox busybox
mkfs.ext4 -q -d root disk.img 6G
rm -rf --one-file-system root
