#!/usr/bin/env bash
# Builds a tarball and a Debian package for this machine's architecture, in target/dist, and prints
# their paths. Needs jq and dpkg-dev. DEBFULLNAME and DEBEMAIL name the package's maintainer.
#
#   scripts/package.sh [BINARY]    packs BINARY, or else a new release build
set -euo pipefail
binary=${1:+$(realpath --canonicalize-existing "$1")}
cd "$(dirname "$0")/.."
umask 022
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
for program in cargo dpkg-deb dpkg-shlibdeps jq strip; do
    command -v "$program" >/dev/null || { echo "$0 needs $program" >&2; exit 1; }
done

cargo metadata --locked --format-version 1 --filter-platform host-tuple >"$work/metadata.json"
target=$(jq --raw-output .target_directory "$work/metadata.json")
if [[ -z $binary ]]; then
    cargo build --release --locked
    binary=$target/release/valise
fi
version=$("$binary" --version)
version=${version#valise }
# With the commit's time on every file, the same binary gives the same archives.
SOURCE_DATE_EPOCH=${SOURCE_DATE_EPOCH:-$(git log -1 --format=%ct 2>/dev/null || date +%s)}
export SOURCE_DATE_EPOCH

# Prints the licence of each crate that goes into the binary, with the texts that the crate ships.
third_party_licences() {
    echo "Valise is built from these crates. Cargo's registry has the source of each, unchanged."
    echo "Some offer a choice of licences, and all of their texts are here."
    cargo tree --locked --package valise --edges normal --prefix none --format '{p}' |
        cut --delimiter ' ' --fields 1,2 >"$work/crates"
    jq --raw-output --rawfile used "$work/crates" '
        ($used | split("\n")) as $used | .packages[] | "\(.name) v\(.version)" as $crate
        | select(.source and ($crate | IN($used[])))
        | [.manifest_path, "\($crate): \(.license)"] | @tsv' "$work/metadata.json" |
        while IFS=$'\t' read -r manifest heading; do
            printf '\n======== %s\n\n' "$heading"
            find "${manifest%/*}" -mindepth 1 -regextype posix-extended -name 'test*' -prune -o \
                -type f ! -name '*.rs' -iregex '.*/(licen[cs]e|copying|copyright|notice)[^/]*' -print0 |
                LC_ALL=C sort --zero-terminated | xargs --null --no-run-if-empty awk 1
        done
}

# Fills the folder $1 with what belongs under a prefix such as /usr/local.
fill_prefix() {
    local share=$1/share valise=$1/bin/valise
    mkdir -p "$1/bin" "$share"/{man/man1,doc/valise} \
        "$share"/{bash-completion/completions,zsh/site-functions,fish/vendor_completions.d}
    install --strip "$binary" "$valise"
    "$valise" man "$share/man/man1" >/dev/null
    "$valise" completions bash >"$share/bash-completion/completions/valise"
    "$valise" completions zsh >"$share/zsh/site-functions/_valise"
    "$valise" completions fish >"$share/fish/vendor_completions.d/valise.fish"
    cp --recursive README.md CHANGELOG.md CONTRIBUTING.md docs examples "$share/doc/valise/"
    third_party_licences >"$share/doc/valise/third-party-licences.txt"
    chmod --recursive u=rwX,go=rX "$1"
}

# Writes the package $2 from the prefix $1.
build_deb() {
    local root=$work/debian/valise libraries size
    local doc=$root/usr/share/doc/valise deb_version=${version/-/\~}
    local maintainer="${DEBFULLNAME:-Valise maintainers} <${DEBEMAIL:-maintainers@valise.invalid}>"
    mkdir -p "$root/DEBIAN" "$root/lib/systemd/system"
    cp --archive "$1" "$root/usr"
    # Debian's zsh looks in site-functions only under /usr/local.
    mv "$root/usr/share/zsh/"{site-functions,vendor-completions}
    install --mode 644 packaging/debian/copyright "$doc/"
    printf 'valise (%s) unstable; urgency=medium\n\n  * See CHANGELOG.md.\n\n -- %s  %s\n' \
        "$deb_version" "$maintainer" "$(date --utc --rfc-email --date "@$SOURCE_DATE_EPOCH")" >"$doc/changelog"
    gzip --best --no-name "$root/usr/share/man/man1/"* "$doc"/{changelog,third-party-licences.txt}
    # The package does the steps that the unit's opening comment lists.
    sed --quiet 's|/usr/local/bin/|/usr/bin/|; /^\[Unit\]/,$p' examples/valise.service \
        >"$root/lib/systemd/system/valise.service"
    install -D --mode 644 packaging/valise.toml "$root/etc/valise/valise.toml"

    # dpkg-shlibdeps runs only in a source tree, for which an empty control file is enough.
    touch "$work/debian/control"
    libraries=$(cd "$work" && dpkg-shlibdeps -O "$root/usr/bin/valise")
    size=$(du --summarize --apparent-size --block-size 1K "$root" | cut --fields 1)
    cat - packaging/debian/control >"$root/DEBIAN/control" <<END
Package: valise
Version: $deb_version
Architecture: $(dpkg --print-architecture)
Maintainer: $maintainer
Installed-Size: $size
Depends: adduser, ${libraries#shlibs:Depends=}
END
    echo /etc/valise/valise.toml >"$root/DEBIAN/conffiles"
    install packaging/debian/{postinst,prerm,postrm} "$root/DEBIAN/"
    (cd "$root" && find lib usr -type f -print0 | LC_ALL=C sort --zero-terminated | xargs --null md5sum) \
        >"$root/DEBIAN/md5sums"
    dpkg-deb --root-owner-group -Zxz --build "$root" "$2" >/dev/null
}

name=valise-$version-$(uname --machine)-linux
tarball=$target/dist/$name.tar.gz
deb=$target/dist/valise_${version}_$(dpkg --print-architecture).deb
mkdir -p "$target/dist"
fill_prefix "$work/$name"
tar --create --gzip --file "$tarball" --directory "$work" --sort name --owner root:0 --group root:0 \
    --mtime "@$SOURCE_DATE_EPOCH" "$name"
build_deb "$work/$name" "$deb"
printf '%s\n' "$tarball" "$deb"
