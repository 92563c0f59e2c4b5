#!/usr/bin/env python3
"""Loads 1 million and 10 million triples, each from one gzip file, while small files arrive.

Run it from the project's root after `cargo build --release`. It fails if a target is missed.
"""

import argparse
import base64
import gzip
import http.client
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import threading
import time
import urllib.parse
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO

SINK = "/DAV/home/admin/rdf_sink/"
TRIPLES_A_RECORD = 10
MOST_MEGABYTES, MOST_SECONDS_FOR_SMALL, MOST_GROWTH = 500, 1.0, 1.3


@dataclass
class Run:
    seconds: float = 0.0
    peak_megabytes: float = 0.0
    small_uploads: list[float] = field(default_factory=list)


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


@contextmanager
def server(binary: str, data: Path) -> Iterator[tuple[int, str]]:
    """Gives the process's id and its address."""
    command = [binary, "serve", "--listen=127.0.0.1:0", f"--data={data}"]
    env = {"VALISE_ADMIN_PASSWORD": "admin"}
    with subprocess.Popen(command, env=env, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout
            yield process.pid, process.stdout.readline().strip().rpartition("/")[2]
        finally:
            process.terminate()


def send(address: str, method: str, path: str, body: bytes | BinaryIO | None = None) -> bytes:
    connection = http.client.HTTPConnection(address, blocksize=1 << 20)
    headers = {"Authorization": "Basic " + base64.b64encode(b"admin:admin").decode()}
    connection.request(method, path, body, headers)
    response = connection.getresponse()
    answer = response.read()
    assert response.status < 300, answer
    return answer


def select(address: str, query: str) -> list[str]:
    answer = json.loads(send(address, "GET", "/sparql?query=" + urllib.parse.quote(query)))
    return [term["value"] for row in answer["results"]["bindings"] for term in row.values()]


def anonymous_megabytes(pid: int) -> float:
    """RssAnon of a process and its children."""
    pids, kilobytes = [str(pid)], 0
    for children in Path(f"/proc/{pid}/task").glob("*/children"):
        with suppress(OSError):
            pids += children.read_text().split()
    for each in pids:
        with suppress(OSError, IndexError):
            status = Path(f"/proc/{each}/status").read_text()
            kilobytes += int(status.partition("RssAnon:")[2].split()[0])
    return kilobytes * 1024 / 1e6


def upload_small_file(address: str, number: int) -> float:
    """The seconds from the start of the upload until a query has found its triple."""
    started, path = time.perf_counter(), f"{SINK}small-{number}.ttl"
    send(address, "PUT", path, f"<#it> <http://example.org/number> {number} .".encode())
    assert select(address, f"SELECT ?o FROM <{path}> {{ ?s ?p ?o }}") == [str(number)]
    return time.perf_counter() - started


def load(address: str, dump: Path, triples: int) -> float:
    started, path = time.perf_counter(), SINK + dump.name
    with dump.open("rb") as body:
        send(address, "PUT", path, body)
    query = f"SELECT ?count FROM <{path}?meta> {{ ?file valise:triples ?count }}"
    while not (count := select(address, query)):
        time.sleep(0.05)
    assert count == [str(triples)], count
    return time.perf_counter() - started


def measure(binary: str, folder: Path, triples: int) -> Run:
    dump, run, done = folder / f"{triples}.nt.gz", Run(), threading.Event()
    write_dump(dump, triples)
    os.sync()
    with server(binary, folder / f"data-{triples}") as (pid, address):
        upload_small_file(address, 0)

        def watch_memory() -> None:
            while not done.wait(0.02):
                run.peak_megabytes = max(run.peak_megabytes, anonymous_megabytes(pid))

        def load_the_dump() -> None:
            try:
                run.seconds = load(address, dump, triples)
            finally:
                done.set()

        for work in (watch_memory, load_the_dump):
            threading.Thread(target=work).start()
        while not done.wait(0.25):
            run.small_uploads.append(upload_small_file(address, len(run.small_uploads) + 1))
    assert run.seconds, "the load failed"
    return run


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--triples", type=int, default=10_000_000, help="in the larger file")
    parser.add_argument("--binary", default="target/release/valise")
    options = parser.parse_args()
    sizes = (options.triples // 10, options.triples)
    with tempfile.TemporaryDirectory() as folder:
        runs = [measure(options.binary, Path(folder), triples) for triples in sizes]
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
