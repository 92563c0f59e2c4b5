"""The data of the load benchmarks: records of documents, ten triples each."""

import random

PREFIX = "PREFIX : <http://example.org/>\n"
TRIPLES_A_DOCUMENT = 10


def documents(first: int, count: int) -> bytes:
    """Turtle."""
    lines = ["@prefix : <http://example.org/> . @prefix xsd: <http://www.w3.org/2001/XMLSchema#> ."]
    for number in range(first, first + count):
        pick = random.Random(number)
        title = " ".join(f"w{pick.randrange(5000)}" for _ in range(6))
        keywords = ", ".join(f'"tag{k}"' for k in pick.sample(range(200), 3))
        day = f"{pick.randrange(2000, 2026)}-{pick.randrange(1, 13):02}-{pick.randrange(1, 29):02}"
        lines.append(
            f':doc{number} a :Document ; :title "{title}" ; :author :p{pick.randrange(1000)} ; '
            f':kind :k{pick.randrange(8)} ; :keyword {keywords} ; :day "{day}"^^xsd:date ; '
            f":size {pick.randrange(10**6)} ; :cites :doc{pick.randrange(number + 1)} ."
        )
    return "\n".join(lines).encode()
