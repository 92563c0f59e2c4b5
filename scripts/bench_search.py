#!/usr/bin/env python3
"""Times the search page, facets and snippets included, over 100,000 files.

It needs `cargo build --release`, and fails if a median passes 200 ms.
"""

import itertools
import random
import re
import statistics
import sys
import tempfile
import urllib.parse
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness import Client, Valise, photo, timed, valise

FOLDERS, FILES_A_FOLDER, ROUNDS = 500, 200, 9
SYLLABLES = [consonant + vowel for consonant in "bdfgklmnprst" for vowel in "aeiou"]
WORDS = ["".join(it) for it in itertools.product(SYLLABLES, repeat=3)][::7]
# As in a language, the word of rank n is used in proportion to 1/n.
WEIGHTS = list(itertools.accumulate(1 / rank for rank in range(1, len(WORDS) + 1)))
TAGS = """<propertyupdate xmlns="DAV:"><set><prop><virtpublictags
 xmlns="http://www.openlinksw.com/virtuoso/webdav/1.0/">{}</virtpublictags></prop></set>
 </propertyupdate>"""
SEARCHES: dict[str, dict[str, str]] = {
    "no words": {},
    "the commonest word": {"q": WORDS[0]},
    "a rare word": {"q": WORDS[-1]},
    "three common words": {"q": " ".join(WORDS[:3])},
    "a phrase": {"q": f'"{WORDS[0]} {WORDS[1]}"'},
    "a prefix of 500 words": {"q": f"{SYLLABLES[0]}*"},
    "a suffix": {"q": f"*{WORDS[0][-4:]}"},
    "a word and two facets": {"q": WORDS[5], "year": "2011", "type": "text"},
    "a tag": {"tag": "tag7"},
    "photos": {"view": "photos"},
}


def document(chance: random.Random) -> bytes:
    """Markdown of 200 words, with its own title and time."""
    title, text = (" ".join(chance.choices(WORDS, cum_weights=WEIGHTS, k=k)) for k in (5, 200))
    day = f"{chance.randint(2000, 2025)}-{chance.randint(1, 12):02}-{chance.randint(1, 28):02}"
    date = f"{day}T{chance.randrange(24):02}:{chance.randrange(60):02}:00+01:00"
    author = f"Desk {chance.randrange(2000)}"
    return f"---\ntitle: {title}\nauthor: {author}\ndate: {date}\n---\n{text}".encode()


def fill(server: Valise, folder: int) -> None:
    """One file in five is a photo, and one in twenty has a tag."""
    client, chance = Client(server.address, "demo"), random.Random(folder)
    client.send("MKCOL", f"{folder}/")
    for number in range(folder * FILES_A_FOLDER, (folder + 1) * FILES_A_FOLDER):
        path = f"{folder}/{number}.{'md' if number % 5 else 'jpg'}"
        client.send("PUT", path, document(chance) if number % 5 else photo(number))
        if number % 20 == 1:
            client.send("PROPPATCH", path, TAGS.format(f"tag{chance.randrange(50)}").encode())


def main() -> int:
    medians = []
    with tempfile.TemporaryDirectory() as folder, valise(Path(folder)) as server:
        client = server.user("demo")
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(fill, itertools.repeat(server), range(FOLDERS)))
        server.await_index()
        print(f"{server.metric('resources'):,} resources: {server.megabytes():.0f} MB")
        for name, fields in SEARCHES.items():
            path = f"/search?{urllib.parse.urlencode(fields)}"
            found = re.findall(r'role="status">(\d+) ', client.send("GET", path).decode())
            assert int(found[0]) > 0
            times = [timed(client.send, "GET", path) * 1e3 for _ in range(ROUNDS)]
            medians.append(statistics.median(times))
            print(f"{name:24}{found[0]:>7} files{medians[-1]:6.0f} ms, at most{max(times):5.0f}")
    return max(medians) > 200


if __name__ == "__main__":
    sys.exit(main())
