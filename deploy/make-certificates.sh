#!/bin/sh
# Makes a private certificate authority, and from it a certificate for the cluster and one for its client.
# Whoever holds a key from this folder can run code on the cluster.
set -eu
umask 077
folder=${1:?usage: make-certificates.sh NEW_FOLDER}
mkdir "$folder"
cd "$folder"

new_key="-newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes"
# shellcheck disable=SC2086
openssl req -x509 $new_key -days 825 -subj "/CN=sensfarm authority" -keyout ca.key -out ca.pem \
    -addext "keyUsage=critical,keyCertSign"
for role in cluster client; do
    # shellcheck disable=SC2086
    openssl req -x509 $new_key -days 825 -subj "/CN=sensfarm $role" -keyout "$role.key" -out "$role.pem" \
        -CA ca.pem -CAkey ca.key -addext "basicConstraints=critical,CA:FALSE"
done
rm ca.key  # No further certificate can be made, so none can be forged with it.
