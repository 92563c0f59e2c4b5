"""The data of the query benchmark: the catalogue of an imaginary archive, and the Gene Ontology."""

import itertools
import json
import random
import sqlite3
from collections.abc import Iterator
from pathlib import Path

HEADER = "PREFIX : <http://example.org/>\nPREFIX xsd: <http://www.w3.org/2001/XMLSchema#>\n"
SUBJECTS, PLACES, COLLECTIONS, WORDS = 4000, 2000, 400, 30_000


def catalogue(items: int) -> Iterator[str]:
    """Yields one resource at a time, in Turtle. An item comes to about 14 triples in all."""
    pick, people = random.Random(1), items // 6

    def popular(count: int) -> int:
        """A few values are far more common than the others."""
        return int(count * pick.random() ** 3)

    def text(length: int) -> str:
        return " ".join(f"x{popular(WORDS)}" for _ in range(length))

    def some(prop: str, prefix: str, count: int, least: int, most: int) -> list[str]:
        return [f":{prop} :{prefix}{popular(count)}" for _ in range(pick.randint(least, most))]

    for number in range(SUBJECTS):
        parent = f"; :parent :subject{number // 3}" if number else ""
        yield f':subject{number} a :Subject ; :label "s{number}"@en, "S{number}"@fr {parent} .'
    for number in range(PLACES):
        yield f":place{number} a :Place ; :within :place{number // 12} ; :altitude {number % 900}e0 ."
    for number in range(people):
        facts = [f':name "{text(2)} {number}"', f":born {pick.randrange(1700, 2000)}"]
        facts += some("livedIn", "place", PLACES, 0, 1) + some("taught", "person", people, 0, 2)
        yield f":person{number} a :Person ; {' ; '.join(facts)} ."
    for number in range(items):
        day = f"{pick.randrange(1950, 2025)}-{pick.randint(1, 12):02}-{pick.randint(1, 28):02}"
        facts = [
            f"a :{pick.choices(['Letter', 'Print', 'Map'], [15, 4, 1])[0]}",
            f':title "{text(5)}"@{pick.choice(["en", "en", "en", "fr"])}',
            f':acquired "{day}T{pick.randrange(24):02}:{pick.randrange(60):02}:00Z"^^xsd:dateTime',
            f":bytes {pick.randrange(2_000_000)}",
            f":price {pick.randrange(50_000) / 100:.2f}",
        ]
        facts += some("collection", "collection", COLLECTIONS, 1, 1)
        facts += some("creator", "person", people, 1, 3) + some("subject", "subject", SUBJECTS, 0, 4)
        facts += some("place", "place", PLACES, 0, 1) + some("mentions", "item", number + 1, 0, 4)
        facts += [f':shelfmark "MS {number}/{number % 7}"'] * (pick.random() < 0.5)
        facts += [f':note "{text(20)}"'] * (pick.random() < 0.2)
        yield f":item{number} {' ; '.join(facts)} ."


def gene_ontology(database: Path) -> Iterator[str]:
    """Reads GO.sqlite of Bioconductor's GO.db. The data is the Gene Ontology Consortium's, CC BY 4.0."""
    rows = sqlite3.connect(f"file:{database}?mode=ro", uri=True).execute
    for key, code, name, branch, definition in rows("SELECT * FROM go_term"):
        defined = f"; :definition {json.dumps(definition)}" if definition else ""
        yield f':go{key} :code "{code}" ; :label {json.dumps(name)} ; :branch :{branch} {defined} .'
    for key, synonym in rows("SELECT _id, synonym FROM go_synonym"):
        yield f":go{key} :synonym {json.dumps(synonym)} ."
    for branch in ("bp", "mf", "cc"):
        for key, parent, relation in rows(f"SELECT * FROM go_{branch}_parents"):
            yield f":go{key} :{relation.replace(' ', '_')} :go{parent} ."
        for key, below in rows(f"SELECT * FROM go_{branch}_offspring"):
            yield f":go{below} :ancestor :go{key} ."


def as_files(resources: Iterator[str], count: int) -> list[bytes]:
    lines = list(resources)
    ends = [len(lines) * number // count for number in range(count + 1)]
    return [(HEADER + "\n".join(lines[a:b])).encode() for a, b in itertools.pairwise(ends)]
