#!/usr/bin/env bash
# Builds the Dockerfile with buildah, as localhost/strongroom or localhost/strongroom-cuda$CUDA.
set -euo pipefail
cd "$(dirname "$0")/../.."

# The packages and apt sources of debian:bookworm-slim, for machines that can't pull it.
make_base() {
    local container root
    container=$(buildah from scratch)
    root=$(buildah mount "$container")
    debootstrap --variant=minbase bookworm "$root"
    # The Rust that the crate needs comes with the security updates.
    sed -i 'p; s| bookworm |-security bookworm-security |' "$root/etc/apt/sources.list"
    rm -rf "$root"/var/cache/apt/archives/*.deb "$root"/var/lib/apt/lists/*
    buildah config --env PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin "$container"
    buildah commit --quiet --rm "$container" "$1"
}

if [ -z "${BASE:-}" ]; then
    BASE=localhost/strongroom-base
    buildah inspect --type image "$BASE" >/dev/null 2>&1 || make_base "$BASE"
fi

options=(--build-arg "BASE=$BASE")
[ -z "${CUDA:-}" ] || options+=(--build-arg "CUDA=$CUDA")
# For a package mirror. Only the building stages see these, so the image keeps no trace of them.
[ -z "${PIP_INDEX_URL:-}" ] || options+=(--build-arg "PIP_INDEX_URL=$PIP_INDEX_URL")
if [ -n "${SSL_CERT_FILE:-}" ]; then
    options+=(--volume "$SSL_CERT_FILE:/run/ca.pem:ro")
    options+=(--build-arg PIP_CERT=/run/ca.pem --build-arg CARGO_HTTP_CAINFO=/run/ca.pem)
fi

# Only Docker's format has a place for the health check.
buildah build --isolation chroot --layers --format docker "${options[@]}" \
    --tag "localhost/strongroom${CUDA:+-cuda$CUDA}" .
