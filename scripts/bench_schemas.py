#!/usr/bin/env python3
"""Times SHACL validation beside a plain load and pySHACL, and inference beside the same query as a path.

It needs `cargo build --release` and `pyshacl` on the PATH, and fails if a target is missed.
"""

import gzip
import random
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from bench_load import write_dump
from harness import BINARY, Client, timed, valise

TRIPLES, RUNS, CLASSES, INSTANCES = 1_000_000, 3, 20_000, 500_000
SHAPES = """PREFIX : <http://example.org/> PREFIX sh: <http://www.w3.org/ns/shacl#> PREFIX xsd: <http://www.w3.org/2001/XMLSchema#>
:Record a sh:NodeShape ; sh:targetSubjectsOf :code ; sh:closed true ; sh:ignoredProperties (:follows :page) ; sh:property
  [ sh:path :kind ; sh:minCount 1 ; sh:nodeKind sh:IRI ], [ sh:path :title ; sh:languageIn ("en") ; sh:uniqueLang true ],
  [ sh:path :code ; sh:pattern "^[0-9a-f]{16}$" ; sh:maxCount 1 ], [ sh:path :author ; sh:minCount 1 ],
  [ sh:path :day ; sh:datatype xsd:date ; sh:minInclusive "1990-01-01"^^xsd:date ], [ sh:path :keyword ; sh:minLength 2 ],
  [ sh:path :size ; sh:datatype xsd:integer ; sh:maxExclusive 1000000 ],
  [ sh:path :cites ; sh:node [ sh:property [ sh:path :title ; sh:minCount 1 ] ] ] ."""
SET_SHAPES = b"""<propertyupdate xmlns="DAV:"><set><prop>
  <shapes xmlns="urn:valise:">/DAV/home/demo/shapes.ttl</shapes></prop></set></propertyupdate>"""


def upload(folder: Path, dump: Path, is_validated: bool) -> float:
    with tempfile.TemporaryDirectory(dir=folder) as data, valise(Path(data)) as server:
        client = server.user("demo")
        client.send("PUT", "shapes.ttl", SHAPES.encode())
        if is_validated:
            client.send("PROPPATCH", "rdf_sink/", SET_SHAPES)
        answers: list[bytes] = []
        seconds = timed(lambda: answers.append(client.send("PUT", "rdf_sink/dump.nt", dump.read_bytes())))
        assert (b"it satisfies its shapes" in answers[0]) == is_validated, answers
        return seconds


def validation(folder: Path) -> bool:
    packed, dump, shapes = folder / "dump.nt.gz", folder / "dump.nt", folder / "shapes.ttl"
    write_dump(packed, TRIPLES)
    dump.write_bytes(gzip.decompress(packed.read_bytes()))
    shapes.write_text(SHAPES)
    lint = [str(BINARY), "lint", "--strict", "--shapes", str(shapes), str(dump)]
    runs = [
        (upload(folder, dump, False), upload(folder, dump, True), timed(lambda: subprocess.check_output(lint)))
        for _ in range(RUNS)
    ]
    plain, validated, ours = (statistics.median(times) for times in zip(*runs, strict=True))
    theirs = timed(lambda: subprocess.check_output(["pyshacl", "-s", str(shapes), "-df", "nt", str(dump)]))
    print(f"upload: {plain:.1f} s, with shapes {validated:.1f} s, {validated / plain:.2f} times as long")
    print(f"valise lint: {ours:.1f} s, pySHACL {theirs:.0f} s, {theirs / ours:.0f} times as long")
    return bool(validated <= 2 * plain and theirs >= 20 * ours)


def load_hierarchy(client: Client) -> None:
    """Each class has a parent, and one in ten a second. One instance in five has two classes."""
    rng = random.Random(1)
    links = [(n, (n - 1) // 4) for n in range(1, CLASSES)] + [(n, rng.randrange(n)) for n in range(10, CLASSES, 10)]
    ontology = "".join(f"<x:C{a}> <http://www.w3.org/2000/01/rdf-schema#subClassOf> <x:C{b}> .\n" for a, b in links)
    typed = [*range(INSTANCES), *range(0, INSTANCES, 5)]
    data = "".join(f"<x:i{n}> a <x:C{rng.randrange(CLASSES)}> ; <x:group> {n % 1000} .\n" for n in typed)
    client.send("PUT", "rdf_sink/ontology.nt", ontology.encode())
    client.send("PUT", "rdf_sink/data.ttl", data.encode())


def inference(folder: Path) -> bool:
    patterns = {
        "all instances of the root": "?x TYPE <x:C0>",
        "of a class with a sixteenth of them": "?x TYPE <x:C5>",
        "of a class near the leaves": "?x TYPE <x:C3000>",
        "among 500 others": "?x <x:group> 7 ; TYPE <x:C2>",
        "the classes of one instance": "<x:i77> TYPE ?x",
    }
    ratios: list[float] = []
    with valise(folder / "data") as server:
        client = server.user("demo")
        load_hierarchy(client)
        server.await_rest()
        define = f"DEFINE input:inference <{client.home}rdf_sink/ontology.nt>"
        for name, pattern in patterns.items():
            inferred = f"{define} SELECT (COUNT(*) AS ?n) {{ {pattern.replace('TYPE', 'a')} }}"
            path = f"SELECT (COUNT(DISTINCT ?x) AS ?n) {{ {pattern.replace('TYPE', 'a/rdfs:subClassOf*')} }}"
            assert client.select(inferred) == client.select(path) != [["0"]]
            rounds = [(timed(client.ask, inferred), timed(client.ask, path)) for _ in range(21)]
            ours, by_path = (statistics.median(times) * 1e3 for times in zip(*rounds, strict=True))
            print(f"{name:40}{ours:7.2f} ms, as a path {by_path:7.2f} ms, {ours / by_path:.2f} times as long")
            ratios.append(ours / by_path)
    return max(ratios) <= 2


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        met = [part(Path(temporary)) for part in (inference, validation)]
    sys.exit(0 if all(met) else 1)
