#!/usr/bin/env python3
"""Measures what should not grow with the drive: time for small work, disk use, and memory.

It needs `cargo build --release` and 15 GB of disk, and fails if a target is missed. Storing a million
files takes a while, so `--keep` leaves the drives in a folder for later runs.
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

from harness import Client, Valise, meanwhile, timed, valise
from workload import PREFIX, documents

USERS, FILES_A_FOLDER, ROUNDS, RUNS = 100, 100, 100, 3
SMALL_DRIVE, LARGE_DRIVE, LARGE_FOLDER = 10_000, 1_000_000, 100_000
BASE = "--base-url=http://drive.example"
MODE = """<propertyupdate xmlns="DAV:"><set><prop><virtpermissions
 xmlns="http://www.openlinksw.com/virtuoso/webdav/1.0/">{}</virtpermissions></prop></set>
 </propertyupdate>"""
NUMBERS = itertools.count(time.time_ns() // 1000)
Figures = dict[str, float]


def add_file(client: Client, folder: str, word: str = "none", **headers: str) -> int:
    """It has one document, and a note with the word. Returns the document's number."""
    number = next(NUMBERS)
    body = documents(number, 1) + f' :doc{number} :note "{word}" .'.encode()
    client.send("PUT", f"{folder}{number}.ttl", body, **headers)
    return number


def fill(data: Path, files: int) -> None:
    """In each folder, ten files share each word."""

    def fill_home(user: int) -> None:
        client = Client(server.address, f"user{user}")
        for folder in range(files // USERS // FILES_A_FOLDER):
            client.send("MKCOL", f"rdf_sink/{folder}/")
            for number in range(FILES_A_FOLDER):
                word = f"u{user}f{folder}n{number // 10}"
                add_file(client, f"rdf_sink/{folder}/", word, Prefer="handling=lenient")

    def fill_homes() -> None:
        for first in range(0, USERS, 4):
            list(pool.map(fill_home, range(first, first + 4)))
            server.await_index()

    if not data.exists():
        with valise(data, BASE) as server, ThreadPoolExecutor(4) as pool:
            for user in range(USERS):
                server.user(f"user{user}")
            seconds = timed(fill_homes)
            server.await_rest()
            print(f"{files:,} files are stored in {seconds:.0f} s, leaving {server.megabytes():.0f} MB")


def small_work(server: Valise) -> Figures:
    """Medians in milliseconds, over all users."""
    times: dict[str, list[float]] = {}

    def measure(name: str, work: Callable[[], object]) -> None:
        times.setdefault(name, []).append(timed(work) * 1e3)

    def work_as(user: int) -> None:
        client, numbers = Client(server.address, f"user{user}"), list[int]()

        def look_up() -> None:
            assert len(client.select(f"{PREFIX} SELECT * {{ :doc{numbers[0]} ?p ?o }}")) == 11

        def search() -> None:
            page = client.send("GET", f"/search?q=u{user}f0n3", Accept="text/html")
            assert b"10 files" in page

        def share_and_withdraw(path: str) -> None:
            for mode in ("110100100", "110000000"):
                assert b" 200 " in client.send("PROPPATCH", path, MODE.format(mode).encode())
            look_up()

        client.ask("ASK {}")
        measure("upload, ms", lambda: numbers.append(add_file(client, "rdf_sink/")))
        measure("lookup, ms", look_up)
        measure("search, ms", search)
        measure("sharing 100 files, ms", lambda: share_and_withdraw("rdf_sink/0/"))
        if user % 10 == 0:
            measure("sharing a home, ms", lambda: share_and_withdraw(""))

    for number in range(ROUNDS):
        work_as(number % USERS)
    return {name: statistics.median(values) for name, values in times.items()}


def start_and_work(data: Path) -> Figures:
    started = time.perf_counter()
    with valise(data, BASE) as server:
        assert Client(server.address, "user0").select(f"{PREFIX} SELECT * {{ ?s :note 'u0f0n0' }}")
        figures = {"start, s": time.perf_counter() - started} | small_work(server)
        server.await_rest()
        return figures | {"memory, MB": server.megabytes(), "index, MB": server.metric("index_bytes") / 1e6}


def medians(runs: list[Figures]) -> Figures:
    return {name: statistics.median(run[name] for run in runs) for name in runs[0]}


def growth(folder: Path) -> bool:
    drives = [folder / str(files) for files in (SMALL_DRIVE, LARGE_DRIVE)]
    for data in drives:
        fill(data, int(data.name))
    runs = [[start_and_work(data) for data in drives] for _ in range(RUNS)]
    small, large = (medians([run[size] for run in runs]) for size in (0, 1))
    for name in small:
        print(f"{name:25}{small[name]:10.2f}{large[name]:10.2f}{large[name] / small[name]:7.2f}x")
    is_level = all(large[name] <= 2 * small[name] for name in small if name.endswith("ms"))
    return is_level and large["start, s"] <= 2 and large["memory, MB"] <= 300


def work_on_large_folder(server: Valise) -> Figures:
    client, other = Client(server.address, "demo"), Client(server.address, "admin")

    def listing(_: int) -> None:
        response, found = Client(server.address, "demo").open("PROPFIND", "here/", Depth="1"), 0
        while piece := response.read(1 << 20):
            found += piece.count(b"</D:response>")
        assert found > LARGE_FOLDER * 0.99

    def write() -> float:
        return timed(other.send, "PUT", "note.bin", str(next(NUMBERS)).encode())

    at_rest = server.megabytes()
    with meanwhile(server.megabytes, 0.02) as megabytes, ThreadPoolExecutor(8) as pool:
        list(pool.map(listing, range(8)))
    figures = {"eight listings, MB above rest": max(megabytes) - at_rest}
    copy, moved = (f"{next(NUMBERS)}/" for _ in range(2))
    for method, path, to in (("COPY", "here/", copy), ("MOVE", copy, moved), ("DELETE", moved, "")):
        headers = {"Destination": client.home + to} if to else {}
        with meanwhile(write, 0.05) as waits:
            client.send(method, path, None, **headers)
            time.sleep(3)
        figures[f"slowest write during {method}, s"] = max(waits)
        server.await_rest()
    return figures


def large_folder(folder: Path) -> bool:
    def upload(share: int) -> None:
        client = Client(server.address, "demo")
        for number in range(share, LARGE_FOLDER, 4):
            client.send("PUT", f"here/{number}.bin", str(number).encode())

    is_new = not (data := folder / "folder").exists()
    with valise(data, BASE) as server:
        if is_new:
            server.user("demo").send("MKCOL", "here/")
            with ThreadPoolExecutor(4) as pool:
                list(pool.map(upload, range(4)))
            server.await_rest()
    runs = []
    for _ in range(RUNS):
        with valise(data, BASE) as server:
            runs.append(work_on_large_folder(server))
    figures = medians(runs)
    for name, value in figures.items():
        print(f"{name:35}{value:8.2f}")
    return all(value < (100 if "MB" in name else 1) for name, value in figures.items())


def replace(folder: Path) -> bool:
    sizes = []
    keeping_nothing = ("--history-days=0", "--blob-grace=0", "--audit-days=0")
    with tempfile.TemporaryDirectory(dir=folder) as data, valise(Path(data), *keeping_nothing) as server:
        client = server.user("demo")
        for round_number in range(1, 6):
            for _ in range(2_000):
                client.send("PUT", "rdf_sink/it.ttl", documents(next(NUMBERS) * 10, 10))
            server.await_rest()
            parts = {
                name: sum(it.stat().st_blocks for it in server.data.glob(pattern)) * 512 / 1e6
                for name, pattern in {"catalog": "catalog*", "blobs": "blobs/**/*", "index": "index/**/*"}.items()
            }
            sizes.append(sum(parts.values()))
            print(f"MB after {round_number * 2_000:6,} replacements:", *(f"{it} {parts[it]:.1f}" for it in parts))
    return sizes[-1] < 1.2 * sizes[0]


def transfer(folder: Path) -> bool:
    sent, received = hashlib.sha1(), hashlib.sha1()

    def pieces() -> Iterator[bytes]:
        noise = random.Random(0).randbytes(1_000_000 - 8)
        for number in range(5_000):
            sent.update(piece := noise + number.to_bytes(8))
            yield piece

    with tempfile.TemporaryDirectory(dir=folder) as data, valise(Path(data)) as server:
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
    parts = {part.__name__: part for part in (growth, large_folder, replace, transfer)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--keep", type=Path, metavar="FOLDER")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        missed = [name for name in options.only if not parts[name](options.keep or Path(temporary))]
    print("missed:", *missed or ["nothing"])
    return len(missed)


if __name__ == "__main__":
    sys.exit(main())
