#!/bin/sh
# Creates a private CA, and one certificate that the scheduler, workers and clients share.
# Anyone with key.pem can run code on the cluster.
set -eu
output_directory=${1:?usage: make-certificates.sh NEW_DIRECTORY}
umask 077
mkdir "$output_directory"
cd "$output_directory"
create_certificate() {
    openssl req -x509 -days 365 -nodes -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 "$@"
}
create_certificate -subj "/CN=graphscore authority" -keyout ca-key.pem -out ca.pem \
    -addext keyUsage=critical,keyCertSign
create_certificate -subj "/CN=graphscore" -keyout key.pem -out cert.pem -CA ca.pem -CAkey ca-key.pem \
    -addext basicConstraints=critical,CA:FALSE
# Delete the CA's key, so that no further certificate can be signed.
rm ca-key.pem
