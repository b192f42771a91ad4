#!/usr/bin/env bash
# Lays out the image's files, for both the Dockerfile and `make image`: the binaries, the
# libraries that they link, the public CAs for providers, and the licence.
set -euo pipefail
(($# == 2)) || { echo "usage: $0 BINARIES_FOLDER NEW_FOLDER" >&2; exit 2; }
binaries=("$1"/tenure-{webhook,controller,portal,lifecycle})
root=$2
authorities=/etc/ssl/certs/ca-certificates.crt

linked=$(ldd "${binaries[@]}")
if grep 'not found' <<<"$linked" >&2; then
  exit 1
fi
mapfile -t libraries < <(grep -oP '\s\K/\S+' <<<"$linked" | sort -u)

# The image's user owns nothing, so it needs these modes whatever the builder's umask is.
umask 022
mkdir "$root"
install -D -t "$root/usr/bin" "${binaries[@]}"
for library in "${libraries[@]}"; do
  install -D "$library" "$root$library"
done
install -D -m 644 "$authorities" "$root$authorities"
install -m 644 "$(dirname "$0")/../LICENSE" "$root/LICENSE"
