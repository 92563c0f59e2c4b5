#!/usr/bin/env python3
"""Loads 1 million and 10 million triples, each from one gzip file, while small files arrive.

It needs `cargo build --release`, and fails if a target is missed.
"""

import argparse
import gzip
import itertools
import os
import random
import statistics
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from harness import Client, meanwhile, timed, valise, wait_until

TRIPLES_A_RECORD = 10
MOST_MEGABYTES, MOST_SECONDS_FOR_SMALL, MOST_GROWTH = 500, 0.3, 1.3


@dataclass
class Run:
    seconds: float
    peak_megabytes: float
    small_uploads: list[float]


def write_dump(path: Path, triples: int) -> None:
    """Records with texts of their own, shared values, and links to any other record."""
    rng, records = random.Random(1), triples // TRIPLES_A_RECORD
    ex, xsd = "http://example.org/", "http://www.w3.org/2001/XMLSchema#"
    with gzip.open(path, "wt", compresslevel=1) as dump:
        for number in range(records):
            words = " ".join(f"w{rng.randrange(50_000)}" for _ in range(5))
            day = f"{rng.randrange(1990, 2026)}-{rng.randrange(1, 13):02}-{rng.randrange(1, 29):02}"
            values = {
                "kind": f"<{ex}kind/{rng.randrange(8)}>",
                "title": f'"{words}"@en',
                "code": f'"{rng.getrandbits(64):016x}"',
                "author": f"<{ex}person/{rng.randrange(records // 20)}>",
                "day": f'"{day}"^^<{xsd}date>',
                "size": f'"{rng.randrange(1_000_000)}"^^<{xsd}integer>',
                "keyword": f'"w{rng.randrange(2_000)}"',
                "cites": f"<{ex}record/{rng.randrange(records)}>",
                "follows": f"<{ex}record/{rng.randrange(number + 1)}>",
                "page": f"<{ex}page/{number}>",
            }
            dump.writelines(f"<{ex}record/{number}> <{ex}{p}> {o} .\n" for p, o in values.items())


def upload_small_file(client: Client, number: int) -> None:
    path = f"{client.home}rdf_sink/small-{number}.ttl"
    client.send("PUT", path, f"<#it> <http://example.org/number> {number} .".encode())
    assert client.select(f"SELECT ?o FROM <{path}> {{ ?s ?p ?o }}") == [[str(number)]]


def load(client: Client, dump: Path, triples: int) -> None:
    path = f"{client.home}rdf_sink/{dump.name}"
    with dump.open("rb") as body:
        client.send("PUT", path, body)
    query = f"SELECT ?count FROM <{path}?meta> {{ ?file valise:triples ?count }}"
    wait_until(lambda: client.select(query) == [[str(triples)]])


def measure(folder: Path, triples: int) -> Run:
    dump, numbers = folder / f"{triples}.nt.gz", itertools.count()
    write_dump(dump, triples)
    os.sync()
    with valise(folder / f"data-{triples}") as server:
        client, other = Client(server.address, "admin"), Client(server.address, "admin")
        upload_small_file(other, next(numbers))
        with (
            meanwhile(server.megabytes, 0.02) as megabytes,
            meanwhile(lambda: timed(upload_small_file, other, next(numbers)), 0.25) as small,
        ):
            seconds = timed(load, client, dump, triples)
    return Run(seconds, max(megabytes), small)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--triples", type=int, default=10_000_000, help="in the larger file")
    options = parser.parse_args()
    sizes = (options.triples // 10, options.triples)
    with tempfile.TemporaryDirectory() as folder:
        runs = [measure(Path(folder), triples) for triples in sizes]
    for triples, run in zip(sizes, runs, strict=True):
        small = run.small_uploads
        print(
            f"{triples:>11,} triples: {run.seconds:5.1f} s, {run.peak_megabytes:3.0f} MB; "
            f"{len(small)} small uploads, median {statistics.median(small):.3f} s, "
            f"slowest {max(small):.3f} s"
        )
    ratio = runs[1].seconds / runs[0].seconds
    print(f"ten times the triples take {ratio:.1f} times as long")
    met = ratio <= 10 * MOST_GROWTH and all(
        run.peak_megabytes < MOST_MEGABYTES and max(run.small_uploads) < MOST_SECONDS_FOR_SMALL
        for run in runs
    )
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
