#!/usr/bin/env bash
# Installs the Debian package on this machine, runs the README's example with it, upgrades it and
# removes it again. Run it as root, on a machine without Valise. Needs curl, man-db and systemd-analyze.
#
#   scripts/check-install.sh [PACKAGE.deb]    checks PACKAGE.deb, or else what scripts/package.sh builds
set -euo pipefail
project=$(cd "$(dirname "$0")/.." && pwd)
config=/etc/valise/valise.toml
data=/var/lib/valise
unit=/lib/systemd/system/valise.service

fail() {
    echo "$0: $*" >&2
    exit 1
}

[[ $EUID -eq 0 ]] || fail "run this as root"
# The check ends by deleting all of these, so it must be the one that makes them.
if [[ -e $data || -e /etc/valise ]] || { getent passwd valise || getent group valise || dpkg --status valise; } &>/dev/null; then
    fail "this machine already has the package or the user valise, /etc/valise or $data"
fi
deb=${1:-$("$project/scripts/package.sh" | grep '\.deb$')}
deb=$(realpath --canonicalize-existing "$deb")

work=$(mktemp -d)
server=
clean_up() {
    set +e
    [[ -z $server ]] || stop
    dpkg --purge valise &>/dev/null
    ! getent passwd valise >/dev/null || userdel valise
    rm -rf "$work" "$data"
}
trap clean_up EXIT
trap 'echo "$0: line $LINENO failed: $BASH_COMMAND" >&2' ERR
chmod 755 "$work"
cp --recursive "$project/fixtures" "$work/"
chmod --recursive a+rX "$work/fixtures"
cd "$work"
as_valise=(setpriv --reuid valise --regid valise --init-groups --no-new-privs env --ignore-environment PATH=/usr/bin:/bin)

# Runs the unit's command as the unit's user, on a free port, so that no running systemd is needed.
start() {
    local command address
    read -r -a command < <(sed --quiet 's/^ExecStart=//p' "$unit")
    exec {output}< <(exec "${as_valise[@]}" VALISE_LISTEN=127.0.0.1:0 "${command[@]}")
    server=$!
    read -r -t 60 -u "$output" _ _ address
    base=http://localhost:${address##*:}
}

stop() {
    kill "$server"
    wait "$server"
    server=
}

# Prints the README's session, with the installed binary and this server's address.
readme_session() {
    awk '/^```/ { inside = $0 == "```console"; next } inside' "$project/README.md" |
        sed "s|target/release/valise|valise|; s|http://localhost:8890|$base|"
}

# Runs the commands of the README's session, and compares what they print with what it shows.
run_readme() {
    readme_session | awk '
        continued || sub(/^\$ /, "") { print >"commands"; continued = /\\$/; next }
        { print >"expected" }'
    "${as_valise[@]}" VALISE_CONFIG="$config" bash -e -o pipefail commands 2>errors | tr --delete '\r' >printed ||
        fail "the README's example failed: $(<errors)"
    diff expected printed
}

dpkg --install "$deb"
[[ $(stat --format '%U:%G %a' "$config" "$data") == $'root:valise 640\nvalise:valise 700' ]]
[[ -z $(dpkg --verify valise) ]]
# An unknown key is only a warning, so any output counts as a failure.
systemd-analyze verify "$unit" 2>&1 | diff /dev/null -
for page in valise valise-serve; do
    man --manpath /usr/share/man "$page" | grep SYNOPSIS >/dev/null
done
bash -c '. /usr/share/bash-completion/completions/valise && complete -p valise' >/dev/null
[[ -s /usr/share/zsh/vendor-completions/_valise && -s /usr/share/fish/vendor_completions.d/valise.fish ]]
echo "ok: the package installs, with its user, unit, man pages and completions"

echo secret | "${as_valise[@]}" valise user add admin --admin --password-stdin --config "$config"
start
run_readme
echo "ok: the README's example prints what it shows"

echo 'history-days = 7' >>"$config"
dpkg --install "$deb"
stop
start
grep --quiet '^history-days = 7' "$config"
curl --silent --show-error --fail --user demo:demo "$base/DAV/home/demo/photo.jpg" | cmp - fixtures/image/photo.jpg
stop
echo "ok: an upgrade keeps the settings and the files"

dpkg --remove valise
[[ ! -e /usr/bin/valise && ! -e $unit && -e $config ]]
dpkg --purge valise
[[ ! -e /etc/valise && -s $data/catalog.sqlite && $(stat --format %U "$data") == valise ]]
echo "ok: removing keeps the settings, and purging keeps the drive"
