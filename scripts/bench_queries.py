#!/usr/bin/env python3
"""Times many shapes of query: beside other servers, under permissions, and as the data grows.

It needs `cargo build --release`. `peers` and `ontology` also need Debian's virtuoso-opensource-7-bin
and `oxigraph` from PyPI, and `ontology` needs GO.sqlite from Debian's r-bioc-go.db.
"""

import argparse
import json
import re
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import peers
from archive_data import HEADER, as_files, catalogue, gene_ontology
from harness import Client, Valise, valise

SINK = "urn:dav:home:demo:rdf_sink"
ITEMS, FILES, MANY_FILES, FOLDERS, ROUNDS = 150_000, 20, 100_000, 100, 7
# A query is not repeated once it has taken this long.
ENOUGH_SECONDS = 3
Answer = list[list[tuple[str, str]]]
# For each query, its median time and its first answer. A peer's may be missing.
Run = dict[str, tuple[float, Answer]]


def read_queries(name: str) -> dict[str, str]:
    text = (Path(__file__).parent / "queries" / f"{name}.rq").read_text()
    return dict(re.findall(r"^## (.+)\n(.+)", text, re.MULTILINE))


def comparable(body: bytes) -> Answer:
    """Servers spell and round numbers in their own ways."""

    def cell(term: dict[str, str]) -> str:
        is_number = term.get("datatype", "").endswith(("integer", "decimal", "double"))
        return f"{float(term['value']):.7g}" if is_number else term["value"]

    rows = json.loads(body)["results"]["bindings"]
    return sorted(sorted((name, cell(term)) for name, term in row.items()) for row in rows)


def measure(client: Client, queries: dict[str, str], may_fail: bool = False) -> Run:
    run = {}
    for name, template in queries.items():
        seconds: list[float] = []
        bodies = []
        try:
            while len(seconds) < ROUNDS and sum(seconds) < ENOUGH_SECONDS:
                query = template.replace("$K", str(12 + len(seconds)))
                started = time.perf_counter()
                bodies.append(client.ask(HEADER + query.replace("{", f"FROM <{SINK}> {{", 1)))
                seconds.append(time.perf_counter() - started)
            run[name] = statistics.median(seconds), comparable(bodies[0])
        except Exception as error:
            if not may_fail:
                raise
            client.connection.close()
            print(f"{name} failed: {str(error)[:200]}")
    return run


@contextmanager
def loaded(files: list[bytes], folders: int = 1) -> Iterator[tuple[Valise, Client]]:
    """Deals the files out to the folders, so that what a caller may read is scattered."""

    def upload(share: int) -> None:
        own = Client(server.address, "demo")
        for number in range(share, len(files), 4):
            own.send("PUT", f"rdf_sink/{number % folders}/{number}.ttl", files[number])

    with tempfile.TemporaryDirectory() as folder, valise(Path(folder)) as server:
        client = server.user("demo")
        for number in range(folders):
            client.send("MKCOL", f"rdf_sink/{number}/")
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(upload, range(4)))
        server.await_index()
        server.await_rest()
        triples, size = client.count(SINK), (server.data / "index/data.mdb").stat().st_size
        print(f"{triples:,} triples in {len(files):,} files; {size / triples:.1f} bytes a triple")
        yield server, client


def on_valise(files: list[bytes], queries: dict[str, str]) -> Run:
    with loaded(files) as (_, client):
        return measure(client, queries)


def on_virtuoso(folder: Path, queries: dict[str, str]) -> Run:
    with peers.virtuoso(folder, has_drive=False) as (address, sql):
        sql(f"ld_dir ('.', '*.ttl', '{SINK}');\nrdf_loader_run ();\ncheckpoint;\n")
        return measure(Client(address), queries, may_fail=True)


def on_oxigraph(folder: Path, queries: dict[str, str]) -> Run:
    for words in (["load", "--graph", SINK, "--file", *map(str, folder.glob("*.ttl"))], ["optimize"]):
        command = ["oxigraph", *words, "--location=store"]
        subprocess.run(command, cwd=folder, stderr=subprocess.DEVNULL, check=True)
    with peers.oxigraph(folder) as address:
        return measure(Client(address), queries, may_fail=True)


def report(base: Run, others: dict[str, Run], must_agree: Callable[[str], bool]) -> None:
    """Prints milliseconds, and each other time divided by the first."""
    print(f"{'':30}{'ms':>9}" + "".join(f"{name:>20}" for name in others))
    for query, (seconds, answer) in base.items():
        cells, notes = "", ""
        for name, run in others.items():
            other, other_answer = run.get(query, (0, answer))
            cells += f"{other * 1e3:11.1f} {other / seconds:7.2f}x" if other else f"{'failed':>20}"
            notes += f"  {name} differs" * (must_agree(name) and other_answer != answer)
        print(f"{query:30}{seconds * 1e3:9.1f}{cells}{notes}")
    for name, run in others.items():
        ratios = [run[query][0] / base[query][0] for query in run]
        mean = statistics.geometric_mean(ratios)
        print(f"{name}: geometric mean {mean:.2f}, from {min(ratios):.2f} to {max(ratios):.2f}")


def beside_peers(files: list[bytes], queries: dict[str, str]) -> None:
    ours, others = on_valise(files, queries), {}
    for name, on_peer in {"virtuoso": on_virtuoso, "oxigraph": on_oxigraph}.items():
        with tempfile.TemporaryDirectory() as folder:
            for number, body in enumerate(files):
                Path(folder, f"{number}.ttl").write_bytes(body)
            others[name] = on_peer(Path(folder), queries)
    report(ours, others, lambda _: True)


def under_permissions(queries: dict[str, str]) -> None:
    one, others = on_valise(as_files(catalogue(ITEMS), 1), queries), {}
    with loaded(as_files(catalogue(ITEMS), MANY_FILES), FOLDERS) as (server, _):
        for name, step in {"all": 1, "half": 2, "hundredth": 100}.items():
            reader = server.user(name)
            for number in range(0, FOLDERS, step):
                server.command("share", f"/DAV/home/demo/rdf_sink/{number}/", "--read", name)
            server.await_index()
            server.await_rest()
            others[name] = measure(reader, queries)
    report(one, others, lambda name: name == "all")


def as_it_grows(queries: dict[str, str]) -> None:
    small, large = (on_valise(as_files(catalogue(ITEMS * n), FILES * n), queries) for n in (1, 10))
    report(small, {"tenfold": large}, lambda _: False)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["peers", "permissions", "growth", "ontology"])
    parser.add_argument("--ontology", type=Path, default="/usr/lib/R/site-library/GO.db/extdata/GO.sqlite")
    options, queries = parser.parse_args(), read_queries("catalogue")
    match options.what:
        case "peers":
            beside_peers(as_files(catalogue(ITEMS), FILES), queries)
        case "ontology":
            beside_peers(as_files(gene_ontology(options.ontology), FILES), read_queries("gene_ontology"))
        case "permissions":
            under_permissions(queries)
        case "growth":
            as_it_grows(queries)


if __name__ == "__main__":
    main()
