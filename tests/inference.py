"""Compares inferred answers with owlrl's closure, on seeded random ontologies: inference.py ADDRESS"""

import base64
import json
import random
import sys
import urllib.parse
import urllib.request

import owlrl
from rdflib import OWL, RDF, RDFS, Graph, Literal, Namespace, URIRef, Variable

X = Namespace("x:")
SINK = "/DAV/home/demo/rdf_sink/"
OPENER = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def send(method, path, body):
    headers = {"Authorization": "Basic " + base64.b64encode(b"demo:demo").decode(), "Accept": "application/sparql-results+json"}
    return OPENER.open(urllib.request.Request(sys.argv[1] + path, body.encode(), headers, method=method)).read()


def random_graphs(pick, classes, properties, things):
    axioms = [
        lambda: (pick(classes), RDFS.subClassOf, pick(classes)),
        lambda: (pick(classes), RDFS.subClassOf, pick(classes)),
        lambda: (pick(classes), OWL.equivalentClass, pick(classes)),
        lambda: (pick(properties), RDFS.subPropertyOf, pick(properties)),
        lambda: (pick(properties), RDFS.subPropertyOf, pick(properties)),
        lambda: (pick(properties), pick([OWL.equivalentProperty, OWL.inverseOf]), pick(properties)),
        lambda: (pick(properties), RDF.type, pick([OWL.SymmetricProperty, OWL.TransitiveProperty])),
        lambda: (pick(properties), pick([RDFS.domain, RDFS.range]), pick(classes)),
    ]
    ontology, data = Graph(), Graph()
    for _ in range(pick(range(1, 3 * len(properties)))):
        ontology.add(pick(axioms)())
    for _ in range(12):
        data.add((pick(things), *pick([(RDF.type, pick(classes)), (pick(properties), pick(things)), (pick(properties), pick(things))])))
    # With several types, a conclusion has several proofs.
    for _ in range(8):
        data.add((pick(things[:3]), RDF.type, pick(classes)))
    return ontology, data


def compare(seed):
    pick = random.Random(seed).choice
    # With many properties, the planner joins a table of them.
    count = 24 if seed % 5 == 0 else 5
    classes, properties, things = ([X[f"{letter}{n}"] for n in range(size)] for letter, size in [("C", 6), ("p", count), ("i", 6)])
    ontology, data = random_graphs(pick, classes, properties, things)
    closure = ontology + data
    owlrl.DeductiveClosure(owlrl.OWLRL_Semantics).expand(closure)
    links = set(closure)
    # A literal never becomes a subject, so no chain passes through one. owlrl's chains do.
    text = (pick(things), pick(properties), Literal("text"))
    data.add(text)
    owlrl.DeductiveClosure(owlrl.OWLRL_Semantics).expand(closure.add(text))
    expected = Graph()
    for s, p, o in closure:
        if s in things and (p in properties or (p == RDF.type and o in classes)) and (o not in things or (s, p, o) in links):
            expected.add((s, p, o))
    send("PUT", SINK + "ontology.nt", ontology.serialize(format="nt"))
    send("PUT", SINK + "data.nt", data.serialize(format="nt"))

    s, p, o, c = (Variable(name) for name in "spoc")
    queries = [[(s, p, o)], [(pick(things), p, o)], [(s, p, pick(things))], [(s, p, s)], [(s, RDF.type, c)], [(pick(things), RDF.type, c)]]
    queries += [[(s, RDF.type, each)] for each in classes]
    queries += [[(s, p, pick(classes))], [(pick(things), pick(properties), pick(things))]]
    for _ in range(3):
        queries += [[(s, pick(properties), o)], [(pick(things), pick(properties), o)], [(s, pick(properties), pick(things))]]
        queries += [[(s, pick(properties), o), (o, RDF.type, pick([c, *classes]))], [(s, pick(properties), o), (o, pick([p, *properties]), s)]]
    for triples in queries:
        pattern = " . ".join(" ".join(term.n3() for term in triple) for triple in triples)
        query = f"SELECT ?s ?p ?o ?c ?one {{ {pattern} BIND (1 AS ?one) }}"
        fields = {"query": query, "default-graph-uri": SINK + "data.nt", "inference": SINK + "ontology.nt"}
        rows = json.loads(send("POST", "/sparql", urllib.parse.urlencode(fields)))["results"]["bindings"]
        found = sorted(tuple(row.get(name, {}).get("value", "") for name in "spoc") for row in rows)
        wanted = sorted(tuple(str(term or "") for term in row[:4]) for row in expected.query(query))
        assert found == wanted, f"seed {seed}: {query}\n{found}\n{wanted}\n{(ontology + data).serialize()}"
    return len([triple for triple in expected if triple not in data and isinstance(triple[2], URIRef)])


inferred = sum(compare(seed) for seed in range(60))
assert inferred > 600, inferred
print(inferred, "conclusions agree")
