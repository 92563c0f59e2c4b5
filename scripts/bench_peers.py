#!/usr/bin/env python3
"""Runs the same loads and downloads on Valise, Virtuoso, Oxigraph and Apache, and prints the ratios.

It needs `cargo build --release`, `oxigraph` from PyPI, and Debian's wrk, apache2,
virtuoso-opensource-7, virtuoso-vad-ods and virtuoso-vad-rdfmappers.
"""

import argparse
import random
import statistics
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import peers
from harness import Client, Valise, photo, timed, valise, wait_until
from workload import PREFIX, TRIPLES_A_DOCUMENT, documents

SINK = "urn:dav:home:demo:rdf_sink"
PHOTOS, LARGE_FILES, DOCUMENTS_A_FILE = 1000, 20, 5000
LARGE = [documents(n * DOCUMENTS_A_FILE, DOCUMENTS_A_FILE) for n in range(LARGE_FILES)]
SMALL = [documents(LARGE_FILES * DOCUMENTS_A_FILE + 2 * n, 2) for n in range(15)]
# So that the last load finds none of its IRIs known.
BULK = [body.replace(b"example.org", b"example.net") for body in LARGE]
BULK_TRIPLES = LARGE_FILES * DOCUMENTS_A_FILE * TRIPLES_A_DOCUMENT
Seconds = dict[str, float]


def sink_work(client: Client) -> Seconds:
    """One file at a time, since Virtuoso's sink hangs on a burst."""

    def load(name: str, body: bytes) -> None:
        last = body.rpartition(b"\n")[2].split()[0].decode()
        client.send("PUT", f"rdf_sink/{name}.ttl", body, Content_Type="text/turtle")
        wait_until(lambda: client.select(f"{PREFIX} SELECT * FROM <{SINK}> {{ {last} :cites ?v }}"))

    small = [timed(load, f"small{n}", body) for n, body in enumerate(SMALL)]
    large = [timed(load, f"large{n}", body) for n, body in enumerate(LARGE)]
    triples = TRIPLES_A_DOCUMENT * sum(body.count(b"\n") for body in SMALL + LARGE)
    wait_until(lambda: client.count(SINK) == triples)
    return {"small RDF file": statistics.median(small), "1M triples in 20 files": sum(large)}


def drive_work(address: str, connections: int) -> Seconds:
    client, photos = Client(address, "demo"), [photo(n) for n in range(PHOTOS)]

    def upload(share: int) -> None:
        own = Client(address, "demo")
        for n in range(share, PHOTOS, connections):
            own.send("PUT", f"Public/photos/{n}.jpg", photos[n], Content_Type="image/jpeg")

    def listing() -> None:
        assert b"/999.jpg" in client.send("PROPFIND", "Public/photos/", Depth="1")

    client.send("MKCOL", "Public/photos/")
    with ThreadPoolExecutor(connections) as pool:
        seconds = {"1,000 photos": timed(lambda: list(pool.map(upload, range(connections))))}
    client.send("PUT", "Public/large.bin", random.Random(0).randbytes(8 << 20))
    time.sleep(3)  # So that work in the background is not charged to the reads.
    seconds["listing"] = statistics.median(timed(listing) for _ in range(9))
    for name, path in {"GET 8 KB": "photos/0.jpg", "GET 8 MB": "large.bin"}.items():
        header = f"Authorization: {client.headers['Authorization']}"
        url = f"http://{address}{client.home}Public/{path}"
        said = subprocess.check_output(["wrk", "-t1", "-c4", "-d3s", "-H", header, url], text=True)
        assert "Non-2xx" not in said, said
        seconds[name] = 1 / float(said.partition("Requests/sec:")[2].split()[0])
    return seconds


def write_files(folder: Path, name: str, bodies: list[bytes]) -> list[Path]:
    paths = [folder / f"{name}{n}.ttl" for n in range(len(bodies))]
    for path, body in zip(paths, bodies, strict=True):
        path.write_bytes(body)
    return paths


def valise_work(server: Valise) -> Seconds:
    client = server.user("demo")
    client.ask("ASK {}")  # Only the first request has its password checked slowly.
    seconds = sink_work(client) | drive_work(server.address, 4)
    assert len(client.select("SELECT ?photo { ?photo exif:model ?model }")) == PHOTOS
    bulk = timed(client.send, "PUT", "rdf_sink/bulk.ttl", b"\n".join(BULK))
    assert client.count(f"{client.home}rdf_sink/bulk.ttl") == BULK_TRIPLES
    return seconds | {"1M triples at once": bulk}


def of_valise(folder: Path) -> Seconds:
    with valise(folder) as server:
        return valise_work(server)


def of_virtuoso(folder: Path) -> Seconds:
    with peers.virtuoso(folder) as (address, sql), ThreadPoolExecutor(2) as pool:
        client = Client(address, "demo")
        # It fails on uploads over several connections.
        seconds = sink_work(client) | drive_work(address, 1)
        write_files(folder, "bulk", BULK)
        sql("checkpoint;\nld_dir ('.', 'bulk*.ttl', 'urn:bulk');\n")
        bulk = timed(lambda: list(pool.map(sql, ["rdf_loader_run ();\n"] * 2)))
        bulk += timed(sql, "checkpoint;\n")
        assert client.count("urn:bulk") == BULK_TRIPLES
        return seconds | {"1M triples at once": bulk}


def of_oxigraph(folder: Path) -> Seconds:
    def run(command: str, *words: str | Path) -> None:
        words = ("oxigraph", command, "--location=store", *words)
        subprocess.run(words, cwd=folder, stderr=subprocess.DEVNULL, check=True)

    bulk = timed(run, "load", "--graph", SINK, "--file", *write_files(folder, "large", LARGE))
    return {"1M triples at once": bulk}


def of_apache(folder: Path) -> Seconds:
    with peers.apache(folder) as address:
        return drive_work(address, 4)


def report(results: dict[str, Seconds]) -> None:
    """In milliseconds, each with how many times as fast Valise is."""
    ours = results.pop("valise")
    print(f"{'':26}{'valise':>10}" + "".join(f"{name:>22}" for name in results))
    for work, seconds in ours.items():
        cells = (
            f"{it[work] * 1e3:.2f} ({it[work] / seconds:.2f}x)" if work in it else ""
            for it in results.values()
        )
        print(f"{work:26}{seconds * 1e3:10.2f}" + "".join(f"{cell:>22}" for cell in cells))


def main() -> None:
    all_peers = {"virtuoso": of_virtuoso, "oxigraph": of_oxigraph, "apache": of_apache}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peers", nargs="*", choices=all_peers, default=list(all_peers))
    chosen = {name: all_peers[name] for name in parser.parse_args().peers}
    results = {}
    for name, run in ({"valise": of_valise} | chosen).items():
        with tempfile.TemporaryDirectory() as folder:
            results[name] = run(Path(folder))
    report(results)


if __name__ == "__main__":
    main()
