#!/usr/bin/env bash
# Installs the last commit outside the checkout, from Git and from its packages, and checks that
# each copy serves, extracts and answers. Needs curl, and takes two release builds.
set -euo pipefail
project=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
trap 'jobs -p | xargs -r kill; rm -rf "$work"' EXIT
export CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$work/target}
cd "$work"

try() {
    local valise=$work/$1/bin/valise address
    cp "$project/fixtures/image/photo.jpg" .
    "$valise" extract photo.jpg | grep 'exif:model "Field Camera 2"' >/dev/null

    coproc server { VALISE_ADMIN_PASSWORD=secret exec "$valise" serve --data "$1-data" --listen 127.0.0.1:0; }
    read -r _ _ address <&"${server[0]}"
    local curl=(curl --silent --show-error --fail --user admin:secret)
    "${curl[@]}" --upload-file photo.jpg "$address/DAV/home/admin/"
    "${curl[@]}" --data-urlencode 'query=SELECT ?model { ?photo exif:model ?model }' "$address/sparql" |
        grep 'Field Camera 2' >/dev/null
    "${curl[@]}" "$address/schemas/" | grep 'valise:status' >/dev/null
    kill $!
    wait $!
    echo "Installed from $1, it serves, extracts and answers."
}

cargo install --locked --git "file://$project" --root git valise
try git

git clone --quiet "$project" checkout
(cd checkout && cargo package --workspace --locked --no-verify)
mkdir crates
for crate in "$CARGO_TARGET_DIR"/package/*.crate; do
    tar --extract --file "$crate" --directory crates
done
rm -rf checkout
# Our own crates are in no registry, so Cargo is told where their packages lie.
patches=()
for package in "$work"/crates/valise-[a-z]*; do
    name=${package##*/}
    patches+=(--config "patch.crates-io.${name%-*}.path=\"$package\"")
done
cargo install --path crates/valise-[0-9]* --root packages "${patches[@]}"
try packages
