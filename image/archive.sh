#!/usr/bin/env bash
# Packs a folder as an OCI archive of one layer, for this machine's architecture.
# The same files give the same bytes, since no time or owner is recorded.
set -euo pipefail
(($# == 4)) || { echo "usage: $0 FOLDER CONFIG_JSON TAG ARCHIVE" >&2; exit 2; }
root=$1 settings=$(<"$2") tag=$3 archive=$4

case $(uname -m) in
  x86_64) architecture=amd64 ;;
  aarch64) architecture=arm64 ;;
  *) echo "$0 knows x86_64 and aarch64, and this is $(uname -m)" >&2; exit 1 ;;
esac
platform="\"os\":\"linux\",\"architecture\":\"$architecture\""

umask 022
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
layout=$work/layout
mkdir -p "$layout/blobs/sha256"

pack() {
  tar --create --sort=name --mtime=@0 --owner=0 --group=0 --numeric-owner --directory "$1" "${@:2}"
}

digest() {
  sha256sum <"$1" | cut -d ' ' -f 1
}

# Moves a file among the blobs, and prints the fields of its descriptor.
store() {
  local sum
  sum=$(digest "$1")
  printf '"mediaType":"application/vnd.oci.image.%s","digest":"sha256:%s","size":%d' \
    "$2" "$sum" "$(wc -c <"$1")"
  mv "$1" "$layout/blobs/sha256/$sum"
}

pack "$root" . >"$work/layer"
cat >"$work/config" <<JSON
{$platform,"config":$settings,"rootfs":{"type":"layers","diff_ids":["sha256:$(digest "$work/layer")"]}}
JSON
gzip --no-name "$work/layer"
layer=$(store "$work/layer.gz" layer.v1.tar+gzip)
config=$(store "$work/config" config.v1+json)

cat >"$work/manifest" <<JSON
{"schemaVersion":2,"mediaType":"application/vnd.oci.image.manifest.v1+json","config":{$config},"layers":[{$layer}]}
JSON
manifest=$(store "$work/manifest" manifest.v1+json)

cat >"$layout/index.json" <<JSON
{"schemaVersion":2,"manifests":[{$manifest,"platform":{$platform},"annotations":{"org.opencontainers.image.ref.name":"$tag"}}]}
JSON
echo '{"imageLayoutVersion":"1.0.0"}' >"$layout/oci-layout"
pack "$layout" oci-layout index.json blobs >"$archive"
