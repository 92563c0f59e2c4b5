#!/usr/bin/env python3
"""Measures what should not grow with the drive: time for small work, disk use, and memory.

It needs `cargo build --release` and 12 GB of disk, and fails if a target is missed.
"""

import argparse
import hashlib
import itertools
import random
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness import Client, Valise, meanwhile, photo, timed, valise
from workload import PREFIX, documents

USERS, FILES_A_FOLDER, DOCUMENTS_A_FILE, ROUNDS = 100, 100, 10, 300
MODE = """<propertyupdate xmlns="DAV:"><set><prop><virtpermissions
 xmlns="http://www.openlinksw.com/virtuoso/webdav/1.0/">{}</virtpermissions></prop></set>
 </propertyupdate>"""
NUMBERS = itertools.count()


def add_file(client: Client, folder: str, **headers: str) -> int:
    """It has 100 triples. Returns the number of its first document."""
    first = next(NUMBERS) * DOCUMENTS_A_FILE
    client.send("PUT", f"{folder}{first}.ttl", documents(first, DOCUMENTS_A_FILE), **headers)
    return first


def fill(server: Valise, folders: range) -> None:
    def fill_home(user: int) -> None:
        client = Client(server.address, f"user{user}")
        for folder in (f"rdf_sink/{number}/" for number in folders):
            client.send("MKCOL", folder)
            for _ in range(FILES_A_FOLDER):
                add_file(client, folder, Prefer="handling=lenient")

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(fill_home, range(USERS)))
    server.await_index()


def small_work(server: Valise) -> dict[str, float]:
    """Medians, over all users."""
    clients = [Client(server.address, f"user{user}") for user in range(USERS)]
    seconds: dict[str, list[float]] = {}
    for number in range(ROUNDS):
        client = clients[number % USERS]
        client.ask("ASK {}")

        def measure(name: str, work: Callable[[], object]) -> None:
            seconds.setdefault(name, []).append(timed(work))

        started = time.perf_counter()
        first = add_file(client, "rdf_sink/")
        seconds.setdefault("upload", []).append(time.perf_counter() - started)
        lookup = f"{PREFIX} SELECT * {{ :doc{first} ?p ?o }}"

        def look_up(client: Client = client, lookup: str = lookup) -> None:
            assert len(client.select(lookup)) == 10

        measure("lookup", look_up)
        for name, path in {"100 files": "rdf_sink/0/", "a whole home": ""}.items():

            def share_and_withdraw(client: Client = client, path: str = path) -> None:
                for mode in ("110100100", "110000000"):
                    assert b" 200 " in client.send("PROPPATCH", path, MODE.format(mode).encode())
                look_up()

            measure(f"permissions of {name}", share_and_withdraw)
    return {name: statistics.median(times) for name, times in seconds.items()}


def small_work_at_rest_and_busy(server: Valise) -> dict[str, float]:
    at_rest, other = small_work(server), Client(server.address, "admin")
    with meanwhile(lambda: add_file(other, "rdf_sink/", Prefer="handling=lenient"), 0.005):
        busy = small_work(server)
    return at_rest | {f"{name}, during uploads": seconds for name, seconds in busy.items()}


def growth(folder: Path) -> bool:
    with valise(folder) as server:
        for user in range(USERS):
            server.user(f"user{user}")
        sizes = []
        for folders in (range(1), range(1, 10)):
            fill(server, folders)
            files, triples = server.metric("resources"), server.metric("triples")
            print(f"{files:,} resources, {triples:,} triples: {server.megabytes():.0f} MB")
            sizes.append(small_work_at_rest_and_busy(server))
        print(f"the index takes {server.metric('index_bytes') / 1e6:.0f} MB")
    started = time.perf_counter()
    with valise(folder):
        print(f"a start takes {time.perf_counter() - started:.1f} s")
    small, large = sizes
    for name in small:
        before, after = small[name] * 1e3, large[name] * 1e3
        print(f"{name:45}{before:7.2f} ms{after:7.2f} ms{after / before:6.2f}x")
    return all(large[name] <= 2 * small[name] for name in small)


def move(folder: Path) -> bool:
    with valise(folder) as server:
        client = server.user("demo")
        client.send("MKCOL", "here/")
        for number in range(10_000):
            client.send("PUT", f"here/{number}.jpg", photo(number))
        server.await_index()
        readings = server.metric("readings_total")
        seconds = timed(client.send, "MOVE", "here/", Destination=f"{client.home}there/")
        moved = f"SELECT ?photo FROM <{client.home}there/> {{ ?photo exif:model ?model }}"
        queryable = seconds + timed(client.select, moved)
        assert len(client.select(moved)) == 10_000
        again = server.metric("readings_total") - readings
    print(f"moving 10,000 photos: {seconds:.2f} s, queryable after {queryable:.1f} s")
    print(f"{again} were read again")
    return seconds < 1 and again == 0


def replace(folder: Path) -> bool:
    sizes = []
    with valise(folder, "--history-days=0", "--blob-grace=0") as server:
        client = server.user("demo")
        for _ in range(5):
            for _ in range(2_000):
                client.send("PUT", "rdf_sink/it.ttl", documents(next(NUMBERS) * 10, 10))
            time.sleep(3)
            sizes.append(sum(it.stat().st_blocks for it in folder.rglob("*")) * 512 / 1e6)
    print("MB on disk after each 2,000 replacements:", *(f"{it:.1f}" for it in sizes))
    return sizes[-1] < 1.2 * sizes[0]


def transfer(folder: Path) -> bool:
    sent, received = hashlib.sha1(), hashlib.sha1()

    def pieces() -> Iterator[bytes]:
        noise = random.Random(0).randbytes(1_000_000 - 8)
        for number in range(5_000):
            sent.update(piece := noise + number.to_bytes(8))
            yield piece

    with valise(folder) as server:
        client = server.user("demo")
        with meanwhile(server.megabytes, 0.02) as megabytes:
            client.send("PUT", "large.bin", pieces())
            download = client.open("GET", "large.bin")
            while piece := download.read(1 << 20):
                received.update(piece)
    assert sent.digest() == received.digest()
    print(f"5 GB up and down: {max(megabytes):.0f} MB of memory")
    return max(megabytes) < 100


def main() -> int:
    parts = {part.__name__: part for part in (growth, move, replace, transfer)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    missed = []
    for name in parser.parse_args().only:
        with tempfile.TemporaryDirectory() as folder:
            missed += [] if parts[name](Path(folder)) else [name]
    print("missed:", *missed or ["nothing"])
    return len(missed)


if __name__ == "__main__":
    sys.exit(main())
