#!/usr/bin/env python3
"""Runs the work of bench_peers.py on each kind of storage, and times a second node, a mirror and round trips.

It needs `cargo build --release`, Debian's postgresql and wrk, `weed` from conda-forge's seaweedfs,
and `oxigraph` from PyPI.
"""

import shutil
import statistics
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path
from urllib.parse import urlsplit

import peers
from bench_peers import Seconds, report, valise_work
from delay import delayed
from harness import Client, Valise, photo, timed, valise, wait_until

BASE = "--base-url=http://drive.example"
DELAY_SECONDS = 0.05


def new_folder(stack: ExitStack) -> Path:
    return Path(stack.enter_context(tempfile.TemporaryDirectory()))


def reads_without_copies(server: Valise) -> Seconds:
    server.await_index()
    shutil.rmtree(server.data / "copies", ignore_errors=True)
    client, files = Client(server.address, "demo"), {"8 KB": "photos/0.jpg", "8 MB": "large.bin"}
    return {
        f"GET {size}, no copy": statistics.median(
            timed(client.send, "GET", f"Public/{path}") for _ in range(21)
        )
        for size, path in files.items()
    }


def second_node(first: Valise, stack: ExitStack) -> None:
    def hand_over(number: int) -> None:
        here.send("PUT", f"rdf_sink/{number}.nt", f"<urn:x:{number}> <urn:x:p> <urn:x:o> .".encode())
        assert there.select(f"SELECT * {{ <urn:x:{number}> ?p ?o }}")

    started = time.perf_counter()
    second = stack.enter_context(valise(new_folder(stack), BASE, **first.env))
    wait_until(lambda: Client(second.address).succeeds("GET", "/health"))
    size = f"{second.metric('resources')} resources, {second.metric('triples')} triples"
    print(f"a new node is ready in {time.perf_counter() - started:.1f} s ({size})")
    here, there = Client(first.address, "demo"), Client(second.address, "demo")
    median = statistics.median(timed(hand_over, number) for number in range(51))
    print(f"a small RDF file on one node, until found on the other: {median * 1e3:.1f} ms")


def mirror(server: Valise, stack: ExitStack) -> None:
    address = stack.enter_context(peers.oxigraph(new_folder(stack)))
    count = "SELECT (COUNT(*) AS ?n) { GRAPH ?g { ?s ?p ?o } }"
    for whose, flags in {"the public": [], "demo": ["--as=demo"]}.items():
        seconds = timed(server.command, "mirror", f"http://{address}/store", "--once", *flags)
        quads = Client(address).select(count)
        assert quads == Client(server.address, "demo" if flags else None).select(count)
        print(f"mirror for {whose}: {quads[0][0]} quads in {seconds:.1f} s")


def round_trips(stack: ExitStack) -> None:
    url = stack.enter_context(peers.postgresql(new_folder(stack)))
    port = urlsplit(url).port or 0
    far = url.replace(f":{port}/", f":{stack.enter_context(delayed(port, DELAY_SECONDS))}/")
    client = stack.enter_context(valise(new_folder(stack), BASE, VALISE_CATALOG=far)).user("demo")
    for method, body in (("PUT", photo), ("GET", lambda _: None)):
        median = statistics.median(timed(client.send, method, f"{n}.jpg", body(n)) for n in range(31))
        print(f"a {method} waits for {median / DELAY_SECONDS:.1f} round trips to PostgreSQL")


def main() -> None:
    results = {}
    for name in ("valise", "PostgreSQL", "S3", "PostgreSQL and S3"):
        with ExitStack() as stack:
            variables = {}
            if "PostgreSQL" in name:
                variables["VALISE_CATALOG"] = stack.enter_context(peers.postgresql(new_folder(stack)))
            if "S3" in name:
                variables |= stack.enter_context(peers.seaweedfs(new_folder(stack)))
            server = stack.enter_context(valise(new_folder(stack), BASE, **variables))
            results[name] = valise_work(server)
            if name == "valise":
                mirror(server, stack)
            elif name == "PostgreSQL and S3":
                second_node(server, stack)
            results[name] |= reads_without_copies(server)
    report(results)
    with ExitStack() as stack:
        round_trips(stack)


if __name__ == "__main__":
    main()
