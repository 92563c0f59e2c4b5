#!/usr/bin/env python3
"""Times updates of one triple beside Virtuoso, and has four clients share a counter.

It needs `cargo build --release` and Debian's virtuoso-opensource-7-bin.
"""

import os
import statistics
import tempfile
import urllib.parse
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import peers
from bench_load import write_dump
from harness import Client, timed, valise

SIZES, ROUNDS, UPDATES_A_ROUND, CLIENTS, INCREMENTS = (1_000, 1_000_000), 10, 30, 4, 1_000
INCREMENT = """WITH <urn:x:1000000> DELETE { <urn:x:c> <urn:x:n> ?n } INSERT { <urn:x:c> <urn:x:n> ?next }
WHERE { <urn:x:c> <urn:x:n> ?n BIND (?n + 1 AS ?next) }"""


def update(client: Client, text: str) -> None:
    form = urllib.parse.urlencode({"update": text}).encode()
    client.send("POST", "/sparql", form, Content_Type="application/x-www-form-urlencoded")


def insert_one_by_one(clients: dict[str, Client]) -> None:
    """The servers and the graphs take turns, so that all meet the same noise."""
    seconds: dict[tuple[str, int], list[float]] = {(name, size): [] for name in clients for size in SIZES}
    for first in range(0, ROUNDS * UPDATES_A_ROUND, UPDATES_A_ROUND):
        for (name, size), times in seconds.items():
            for number in range(first, first + UPDATES_A_ROUND):
                triple = f'<http://example.org/record/{number}> <urn:x:note> "note {number}"'
                text = f"INSERT DATA {{ GRAPH <urn:x:{size}> {{ {triple} }} }}"
                times.append(timed(update, clients[name], text))
    for (name, size), times in seconds.items():
        assert clients[name].count(f"urn:x:{size}") == size + len(times)
        median, mean = statistics.median(times) * 1e3, statistics.mean(times) * 1e3
        print(f"{name:9}{size:>10,} triples: median {median:.2f} ms, mean {mean:.2f} ms")


def share_a_counter(address: str, data: Path) -> None:
    def megabytes() -> float:
        return sum(file.stat().st_blocks for file in data.rglob("*") if file.is_file()) * 512 / 1e6

    def count(client: Client) -> None:
        for _ in range(INCREMENTS):
            update(client, INCREMENT)

    clients = [Client(address, "demo") for _ in range(CLIENTS)]
    update(clients[0], "INSERT DATA { GRAPH <urn:x:1000000> { <urn:x:c> <urn:x:n> 0 } }")
    before = megabytes()
    with ThreadPoolExecutor(CLIENTS) as pool:
        seconds = timed(lambda: list(pool.map(count, clients)))
    assert clients[0].select("SELECT ?n { <urn:x:c> <urn:x:n> ?n }") == [[str(CLIENTS * INCREMENTS)]]
    print(f"{CLIENTS * INCREMENTS:,} increments: {seconds:.1f} s, {megabytes() - before:.1f} MB more on disk")


def main() -> None:
    with (
        tempfile.TemporaryDirectory() as name,
        valise(Path(name, "data")) as server,
        peers.virtuoso(Path(name), has_drive=False) as (address, sql),
    ):
        ours = server.user("demo")
        for size in SIZES:
            dump = Path(name, f"{size}.nt.gz")
            write_dump(dump, size)
            ours.send("PUT", f"/sparql-graph-crud?graph=urn:x:{size}", dump.read_bytes())
            sql(f"ld_dir ('.', '{dump.name}', 'urn:x:{size}');\n")
        sql('rdf_loader_run ();\ngrant SPARQL_UPDATE to "SPARQL";\n')
        sql("DB.DBA.RDF_DEFAULT_USER_PERMS_SET ('nobody', 7);\ncheckpoint;\n")
        # By default, Virtuoso answers before its log is on disk.
        sql("select __dbf_set ('dbf_log_fsync', 1);\n")
        server.await_rest()
        os.sync()
        insert_one_by_one({"Valise": ours, "Virtuoso": Client(address)})
        share_a_counter(server.address, server.data)


if __name__ == "__main__":
    main()
