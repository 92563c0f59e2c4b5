#!/usr/bin/env bash
# Packs a data directory with nested permissions, and a list of what this binary lets each user do,
# for the test that later binaries allow the same. With VALISE_CATALOG set to an empty PostgreSQL
# database, the archive holds a dump of that. Never replace an earlier archive.
#
#   scripts/record-sharing.sh target/release/valise tests/releases/sharing-N.tar.gz
set -euo pipefail
valise=$1 archive=$2
work=$(mktemp -d)
trap 'rm -r "$work"' EXIT
export VALISE_DATA=$work/data
home=/DAV/home/demo

for user in demo ann bob eve; do
    "$valise" user add "$user" --password-stdin <<<"$user"
done
"$valise" group add lab bob
"$valise" group add guests eve
coproc "$valise" serve --listen 127.0.0.1:0 --base-url http://localhost:8890
server=$COPROC_PID
read -r _ _ address <&"${COPROC[0]}"

send() {
    curl --fail --silent --show-error --output /dev/null --user demo:demo \
        --request "$1" --data-binary "${3:-}" "$address$home/$2"
}
folders=()
# Makes a folder with a file in it. Further arguments are flags of `valise share`.
folder() {
    send MKCOL "$1"
    send PUT "$1/f" first
    folders+=("$1")
    [[ $# -eq 1 ]] || "$valise" share "$home/$1" "${@:2}" >/dev/null
}
mode() {
    send PROPPATCH "$1" "<propertyupdate xmlns='DAV:'><set><prop><virtpermissions>$2</virtpermissions>
        ${3:+<virtownergid>$3</virtownergid>}</prop></set></propertyupdate>"
}

folder team --write ann --read @lab
folder team/same
folder team/more --read eve
folder team/more/public --public
folder team/more/fewer --revoke @lab
folder team/demoted --read ann
folder team/closed --private
folder team/closed/reopened --write eve
folder team/other --private --read eve
folder team/rdf_sink
folder Public/draft --write eve
folder Public/hidden --private
folder Public/hidden/shown --public
folder Public/group && mode Public/group 110100000 lab
folder group && mode group 110110000 lab
folder group/other && mode group/other 110100000 guests
folder group/both --read @guests
folder box && mode box 110010000 guests
folder box/read --read ann
folder box/open && mode box/open 110010010
folder frozen && mode frozen 100100100
send PUT team/f second
send PUT team/rdf_sink/a.nt '<urn:x:thing> <urn:x:title> "First" .'
send PUT team/rdf_sink/a.nt '<urn:x:thing> <urn:x:title> "Second" .'
folder team/deleted --private --read eve
send DELETE team/deleted
"$valise" status --wait >/dev/null

for user in demo ann bob eve visitor; do
    request=(curl --silent --output /dev/null --fail)
    [[ $user == visitor ]] || request+=(--user "$user:$user")
    for path in "${folders[@]/%//f}"; do
        url=$address$home/$path reads=false writes=false
        "${request[@]}" "$url" && reads=true
        token=$("${request[@]}" --request LOCK --write-out '%header{lock-token}' "$url" --data \
            "<lockinfo xmlns='DAV:'><lockscope><exclusive/></lockscope><locktype><write/></locktype></lockinfo>") &&
            "${request[@]}" --request UNLOCK --header "Lock-Token: $token" "$url" && writes=true
        echo "$user $path $reads $writes"
    done
done >"$VALISE_DATA/access"

kill "$server"
wait
if [[ -v VALISE_CATALOG ]]; then
    # Lines with a backslash are commands of psql, and not SQL.
    pg_dump --inserts --no-owner "$VALISE_CATALOG" | grep -v '^[\]' >"$VALISE_DATA/catalog.sql"
fi
tar --create --gzip --file "$archive" --directory "$VALISE_DATA" --owner=0 --group=0 --exclude=index .
