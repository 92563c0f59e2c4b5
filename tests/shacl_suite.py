"""Runs the W3C's SHACL Core suite, unpacked in the current folder, and compares whole reports: shacl_suite.py ADDRESS VALISE"""

import subprocess
import sys
from collections import Counter
from pathlib import Path

import rdflib
from rdflib import RDF, SH, BNode, Graph, Namespace

rdflib.NORMALIZE_LITERALS = False
MF = Namespace("http://www.w3.org/2001/sw/DataAccess/tests/test-manifest#")
SHT = Namespace("http://www.w3.org/ns/shacl-test#")
FIELDS = [SH.focusNode, SH.value, SH.resultSeverity, SH.sourceShape, SH.sourceConstraintComponent]


def structure(graph, path):
    return frozenset((p, structure(graph, o)) for p, o in graph.predicate_objects(path)) if isinstance(path, BNode) else path


def results(graph, report):
    def fields(result):
        terms = ("blank" if isinstance(term := graph.value(result, field), BNode) else term for field in FIELDS)
        return (*terms, structure(graph, graph.value(result, SH.resultPath)))

    return graph.value(report, SH.conforms), Counter(map(fields, graph.objects(report, SH.result)))


top = Path("data-shapes/data-shapes-test-suite/tests/core").resolve()
passed = total = 0
for file in sorted(top.glob("*/*.ttl")):
    manifest = Graph().parse(file)
    for test in manifest.subjects(RDF.type, SHT.Validate):
        action, expected = manifest.value(test, MF.action), manifest.value(test, MF.result)
        data, shapes = (manifest.value(action, role).removeprefix("file://") for role in (SHT.dataGraph, SHT.shapesGraph))
        printed = subprocess.run([sys.argv[2], "lint", "--report", "--shapes", shapes, data], capture_output=True, text=True, check=False)
        found = Graph().parse(data=printed.stdout)
        messages = {message for result in manifest.objects(expected, SH.result) for message in manifest.objects(result, SH.resultMessage)}
        has_messages = messages <= set(found.objects(None, SH.resultMessage))
        total += 1
        if has_messages and results(found, found.value(None, RDF.type, SH.ValidationReport)) == results(manifest, expected):
            passed += 1
        else:
            print("failed:", file.relative_to(top).with_suffix(""))
            print(printed.stderr, file=sys.stderr)
print(passed, "of", total)
