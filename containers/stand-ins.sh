#!/usr/bin/env bash
# Make the two images that the Dockerfile starts from, for a machine that reaches package mirrors
# but no image registry. Needs mmdebstrap and micromamba.
# usage: stand-ins.sh DEBIAN_TAG MICROMAMBA_TAG
set -euo pipefail

for tool in mmdebstrap micromamba; do
    command -v "$tool" >/dev/null || {
        echo "No image can be pulled, and making the base image locally needs $tool. Install it." >&2
        exit 1
    }
done
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# As in Debian's slim image, no manuals or translations. The machine's own certificate authorities
# come along, since a site's mirror is often signed by one.
# shellcheck disable=SC2016  # mmdebstrap sets $1 to the new root.
mmdebstrap --quiet --variant=minbase --hook-dir=/usr/share/mmdebstrap/hooks/merged-usr \
    --aptopt='Acquire::Retries "3"' \
    --dpkgopt='path-exclude=/usr/share/man/*' --dpkgopt='path-exclude=/usr/share/info/*' \
    --dpkgopt='path-exclude=/usr/share/locale/*' \
    --dpkgopt='path-exclude=/usr/share/doc/*' --dpkgopt='path-include=/usr/share/doc/*/copyright' \
    --customize-hook='cp -rL /usr/local/share/ca-certificates "$1/usr/local/share/" || true' \
    bookworm "$scratch/debian.tar"
docker import --change 'ENV PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin' \
    --change 'CMD ["bash"]' "$scratch/debian.tar" "$1"

install -D "$(command -v micromamba)" "$scratch/bin/micromamba"
tar -C "$scratch" -c bin | docker import - "$2"
