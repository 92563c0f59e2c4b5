#!/usr/bin/env bash
# Times `valise extract` beside ExifTool, each given all the files under a folder in one call.
# The two take turns, and the median of each is compared. Needs exiftool and a release build.
set -euo pipefail
folder=${1:?usage: bench-extract.sh FOLDER [ROUNDS]}
rounds=${2:-9}
valise=${VALISE:-$(dirname "$0")/../target/release/valise}
mapfile -d '' files < <(find "$folder" -mindepth 2 -type f -print0 | sort --zero-terminated)
output=$(mktemp)
trap 'rm -f "$output"' EXIT

# Both exit with 1 if any file is damaged, so it is the output that shows that they ran.
milliseconds() {
    local start=${EPOCHREALTIME//[.,]/}
    "$@" "${files[@]}" >"$output" 2>/dev/null || true
    local end=${EPOCHREALTIME//[.,]/}
    (($(wc --lines <"$output") > ${#files[@]})) || { echo "$1 gave too little output" >&2; return 1; }
    echo $(((end - start) / 1000))
}

median() {
    printf '%s\n' "$@" | sort --numeric-sort | sed --quiet "$((($# + 1) / 2))p"
}

ours=() theirs=()
for _ in $(seq "$rounds"); do
    ours+=("$(milliseconds "$valise" extract)")
    theirs+=("$(milliseconds exiftool)")
done
awk -v files=${#files[@]} -v ours="$(median "${ours[@]}")" -v theirs="$(median "${theirs[@]}")" \
    -v version="$(exiftool -ver)" 'BEGIN {
        printf "%d files: Valise %d ms, ExifTool %s %d ms, ratio %.1f\n", files, ours, version, theirs, theirs / ours
    }'
