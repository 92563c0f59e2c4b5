#!/usr/bin/env python3
"""Compares the words that Valise reads from PDFs, and its speed, with those of pdftotext.

It needs `cargo build --release`, Debian's poppler-utils and poppler-data, and a folder with PDFs.
"""

import argparse
import re
import subprocess
import time
import unicodedata
from pathlib import Path

from harness import BINARY

# As in a search, each character of a script that has no spaces counts as a word.
UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff"
WORD = re.compile(rf"[{UNSPACED}]|[^\W\d_{UNSPACED}]{{3,}}")


def words(text: str) -> list[str]:
    """Without case, accents, stretching and marks of direction."""
    plain = unicodedata.normalize("NFKD", text.casefold()).replace("ı", "i").replace("\u0640", "")
    dropped = {ord(character): None for character in set(plain) if unicodedata.category(character) in ("Mn", "Cf")}
    return WORD.findall(unicodedata.normalize("NFC", plain.translate(dropped)))


def timed_output(*command: str | Path) -> tuple[str, float]:
    start = time.perf_counter()
    output = subprocess.run(command, capture_output=True, check=False).stdout
    return output.decode(errors="replace"), time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    files = sorted(parser.parse_args().folder.rglob("*.pdf"))
    results, seconds = [], [0.0, 0.0]
    for file in files:
        theirs, their_time = timed_output("pdftotext", file, "-")
        ours, our_time = timed_output(BINARY, "extract", "--text", file)
        seconds = [seconds[0] + their_time, seconds[1] + our_time]
        expected, known = words(theirs), set(words(ours))
        results.append((file, expected, [word for word in expected if word not in known]))
    for file, expected, missed in sorted(results, key=lambda result: -len(set(result[2])))[:15]:
        print(f"{file.name}: misses {len(set(missed))} of {len(set(expected))}, such as", *list(dict.fromkeys(missed))[:6])
    for name, count in [("words", len), ("distinct words of each file", lambda found: len(set(found)))]:
        total, lacking = (sum(count(result[side]) for result in results) for side in (1, 2))
        print(f"{1 - lacking / total:.2%} of the {total:,} {name}")
    print(f"{len(files)} files in {seconds[1]:.1f} s, which is {seconds[0] / seconds[1]:.2f} times pdftotext's speed")


if __name__ == "__main__":
    main()
