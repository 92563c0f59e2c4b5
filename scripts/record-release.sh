#!/usr/bin/env bash
# Packs a small data directory, as this binary writes it, for the test that later ones open it.
# Run it when a release has a new storage format, and never replace an earlier archive:
#
#   scripts/record-release.sh target/release/valise tests/releases/catalog-N.tar.gz
set -euo pipefail
valise=$1 archive=$2
work=$(mktemp -d)
trap 'rm -r "$work"' EXIT
export VALISE_DATA=$work/data

for user in demo eve; do
    "$valise" user add "$user" --password-stdin <<<"$user"
done
"$valise" group add lab eve
"$valise" user quota demo 1MB
"$valise" token add demo script | grep -o 'valise_[^ ]*' | head -1 >"$VALISE_DATA/token"
coproc "$valise" serve --listen 127.0.0.1:0 --base-url http://localhost:8890
server=$COPROC_PID
read -r _ _ address <&"${COPROC[0]}"

send() {
    curl --fail --silent --show-error --output /dev/null --user demo:demo \
        --request "$1" --data-binary "${3:-}" "$address/DAV/home/demo/$2"
}
titled() {
    echo "<urn:x:thing> <http://purl.org/dc/elements/1.1/title> \"$1\" ${2:-}."
}
file=rdf_sink/%C3%A9t%C3%A9.ttl
send PUT "$file" "$(titled First)"$'\n'
send PUT "$file" "$(titled Second)"$'\n'
send PROPPATCH "$file" '<propertyupdate xmlns="DAV:"
    xmlns:V="http://www.openlinksw.com/virtuoso/webdav/1.0/"><set><prop>
    <V:virtpublictags>cat,dog</V:virtpublictags><V:note>kept</V:note>
    <readers xmlns="urn:valise:">@lab</readers></prop></set></propertyupdate>'
send PUT Public/page.html '<!doctype html><title>Public</title>'
send PUT deleted.txt deleted
send DELETE deleted.txt
send PUT rdf_sink/named.nq "$(titled Named '<urn:x:named> ')"
"$valise" status --wait

kill "$server"
wait
tar --create --gzip --file "$archive" --directory "$VALISE_DATA" --owner=0 --group=0 .
