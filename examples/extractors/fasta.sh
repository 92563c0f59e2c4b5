#!/bin/sh
# Describes the sequences in a FASTA file, which comes on standard input.
exec awk -v most="$MOST_SEQUENCES" '
    function finish() {
        if (count && count <= most)
            printf "<> dcterms:hasPart <#sequence-%d> .\n<#sequence-%d> dc:title \"%s\" ; schema:size %d .\n",
                count, count, title, size
    }
    BEGIN {
        print "@prefix dc: <http://purl.org/dc/elements/1.1/> ."
        print "@prefix dcterms: <http://purl.org/dc/terms/> ."
        print "@prefix schema: <http://schema.org/> ."
    }
    { gsub(/\r/, "") }
    /^>/ { finish(); count++; size = 0; title = substr($0, 2); gsub(/["\\]/, "\\\\&", title); next }
    { size += length($0) }
    END {
        if (!count) { print "no line starts with >" > "/dev/stderr"; exit 1 }
        finish()
        printf "<> schema:numberOfItems %d .\n", count
    }
'
