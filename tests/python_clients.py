"""Reads and writes as demo through rdflib and SPARQLWrapper. The argument is the server's URL."""

import sys

import SPARQLWrapper
from rdflib import DC, XSD, Dataset, Graph, Literal, URIRef
from rdflib.graph import DATASET_DEFAULT_GRAPH_ID
from rdflib.plugins.stores.sparqlstore import SPARQLUpdateStore

endpoint = sys.argv[1] + "/sparql"
wine, name = URIRef("urn:x:wine"), URIRef("urn:x:rdflib")
year = (wine, DC.date, Literal("2020", datatype=XSD.gYear))
note = (wine, DC.description, Literal('Été "1"\nline two', lang="fr"))

for method in ("GET", "POST", "POST_FORM"):
    store = SPARQLUpdateStore(endpoint, endpoint, auth=("demo", "demo"), method=method)
    graph = Dataset(store).graph(name)
    graph.add(year)
    graph.add(note)
    assert set(graph) == {year, note}
    assert len(graph) == 2
    graph.remove((wine, DC.date, None))
    assert [row[0] for row in graph.query("SELECT ?o { ?s ?p ?o }")] == [note[2]]
    store.remove_graph(graph)
    assert len(graph) == 0

store = SPARQLUpdateStore(endpoint, endpoint, auth=("demo", "demo"), autocommit=False)
graph = Graph(store, name)
for title in ("Malbec", "Merlot"):
    graph.set((wine, DC.title, Literal(title)))
graph.commit()

for autocommit in (True, False):
    store = SPARQLUpdateStore(endpoint, endpoint, auth=("demo", "demo"), autocommit=autocommit)
    graph = Graph(store, DATASET_DEFAULT_GRAPH_ID)
    graph.add(year)
    graph.add(note)
    graph.remove((wine, DC.date, None))
    graph.commit()
    assert note in graph and year not in graph
    graph.remove(note)
    graph.commit()
    assert note not in graph

client = SPARQLWrapper.SPARQLWrapper(endpoint)
client.setCredentials("demo", "demo")
client.setMethod(SPARQLWrapper.POST)
for how, title in ((SPARQLWrapper.URLENCODED, "Shiraz"), (SPARQLWrapper.POSTDIRECTLY, "Syrah")):
    client.setRequestMethod(how)
    client.setQuery(
        "DELETE WHERE { GRAPH <urn:x:wrapper> { ?s ?p ?o } } ;"
        f"INSERT DATA {{ GRAPH <urn:x:wrapper> {{ <{wine}> dc:title '{title}' }} }}"
    )
    client.query()

client.setMethod(SPARQLWrapper.GET)
client.addParameter("default-graph-uri", "urn:x:wrapper")
client.setQuery("SELECT ?title { ?s dc:title ?title }")
client.setReturnFormat(SPARQLWrapper.JSON)
assert client.queryAndConvert()["results"]["bindings"][0]["title"]["value"] == "Syrah"
client.setReturnFormat(SPARQLWrapper.XML)
assert client.queryAndConvert().getElementsByTagName("literal")[0].firstChild.data == "Syrah"
client.setReturnFormat(SPARQLWrapper.CSV)
assert client.queryAndConvert() == b"title\r\nSyrah\r\n"

client.setQuery("CONSTRUCT WHERE { ?s ?p ?o }")
for syntax in (SPARQLWrapper.XML, SPARQLWrapper.RDFXML, SPARQLWrapper.JSONLD):
    client.setReturnFormat(syntax)
    assert list(client.queryAndConvert().objects()) == [Literal("Syrah")]
client.setReturnFormat(SPARQLWrapper.TURTLE)
assert list(Graph().parse(data=client.queryAndConvert()).objects()) == [Literal("Syrah")]
