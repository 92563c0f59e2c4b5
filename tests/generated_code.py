"""Generates classes, checks their types, and uses them on the server: generated_code.py ADDRESS VALISE"""

import subprocess
import sys
from pathlib import Path

PREFIXES = """PREFIX : <x:> PREFIX sh: <http://www.w3.org/ns/shacl#> PREFIX xsd: <http://www.w3.org/2001/XMLSchema#>
    PREFIX rdfs: <http://www.w3.org/2000/01/rdf-schema#> PREFIX owl: <http://www.w3.org/2002/07/owl#>
"""
SCHEMAS = {
    "library": """
        :Book a owl:Class ; rdfs:comment "A book." ; rdfs:subClassOf [ owl:onProperty :title ; owl:cardinality 1 ] .
        :Novel rdfs:subClassOf :Book . :Person a rdfs:Class . :Firm a rdfs:Class .
        :title rdfs:domain :Book ; rdfs:range xsd:string . :year a owl:FunctionalProperty ; rdfs:domain :Book ; rdfs:range xsd:int .
        :writtenBy rdfs:domain :Book ; rdfs:range [ owl:unionOf (:Person :Firm) ] .
        :name a owl:FunctionalProperty ; rdfs:domain [ owl:unionOf (:Person :Firm) ] ; rdfs:range xsd:string . :note a owl:DatatypeProperty .""",
    "loans": """
        :LoanShape sh:targetClass :Loan ; sh:property [ sh:path :due ; sh:datatype xsd:date ; sh:minCount 1 ; sh:maxCount 1 ],
            [ sh:path :fee ; sh:or ([ sh:datatype xsd:decimal ] [ sh:datatype xsd:boolean ]) ; sh:maxCount 1 ], [ sh:path :renews ; sh:node :LoanShape ] .""",
    "web": """PREFIX s: <https://schema.org/>
        :Page a owl:Class ; owl:equivalentClass :Sheet . :url s:domainIncludes :Page ; s:rangeIncludes s:URL .
        :words s:domainIncludes :Page ; s:rangeIncludes s:Integer . :rank rdfs:domain :Page ; rdfs:range xsd:positiveInteger .
        :Mail a sh:NodeShape ; sh:datatype xsd:string . [] sh:targetClass :Page ; sh:property [ sh:path :mail ; sh:node :Mail ] .""",
    # Names that Python reserves or that clash, cycles, and orders of inheritance that contradict each other.
    "awkward": r"""
        :A rdfs:subClassOf :X, :Y . :B rdfs:subClassOf :Y, :X . :C rdfs:subClassOf :A, :B, :X, owl:Thing . :X rdfs:subClassOf :C .
        :Resource a owl:Class ; rdfs:comment "\\ \"\"\" \u0000 \n\"" . <y:A> a owl:Class . :None a owl:Class . :3d a owl:Class . <x:名%20前²> a owl:Class .
        :L a owl:Class . :R a owl:Class . :Both rdfs:subClassOf :L, :R .
        :size rdfs:domain :L ; rdfs:range xsd:int . <y:size> rdfs:domain :R ; rdfs:range :L .
        :class rdfs:domain :A . :graph rdfs:domain :A . :str rdfs:domain :A . :datetime rdfs:domain :A . <x:名前2> rdfs:domain :A . <x:/> rdfs:domain :A .
        :when rdfs:domain :A ; rdfs:range xsd:dateTime . :word rdfs:domain :A ; rdfs:range [ owl:unionOf (xsd:string xsd:token rdfs:Literal) ] .
        :Both rdfs:subClassOf [ owl:onProperty :size ; owl:maxCardinality 1 ] .""",
}
PROGRAM = """
import datetime
import decimal
import sys
from collections.abc import Callable
from typing import assert_type

import rdflib
from rdflib.plugins.stores.sparqlstore import SPARQLUpdateStore

import awkward
import web
from library import Book, Firm, Novel, Person
from loans import Loan


def raises(kind: type[Exception], action: Callable[[], object]) -> bool:
    try:
        action()
    except kind:
        return True
    return False


endpoint = sys.argv[1] + "/sparql"
store = SPARQLUpdateStore(endpoint, endpoint, auth=("demo", "demo"))
graph = rdflib.Graph(store, identifier=rdflib.URIRef("x:graph"))
ann, firm, novel = Person.create(graph, "x:ann"), Firm.create(graph), Novel.create(graph)
ann.name = "Ann"
novel.title, novel.year = 'Ash "and" Birch', 1920
novel.year += 1
novel.written_by = {ann, firm}
novel.note.add(rdflib.Literal("gut", lang="de"))

[book] = Book.all(graph)
assert isinstance(book, Novel) and book == novel
assert assert_type(book.title, str) == 'Ash "and" Birch' and assert_type(book.year, int | None) == 1921
assert {type(author) for author in book.written_by} == {Person, Firm}
book.written_by -= {firm}
assert [author.name for author in book.written_by] == ["Ann"] and firm.name is None
assert list(book.note) == [rdflib.Literal("gut", lang="de")]
assert raises(TypeError, lambda: setattr(book, "year", "soon")) and book.year == 1921

loan = Loan.create(graph)
assert raises(ValueError, lambda: loan.due)
loan.due, loan.fee = datetime.date(2030, 1, 31), decimal.Decimal("1.50")
loan.renews.add(loan)
assert [(again.due, again.fee) for again in loan.renews] == [(datetime.date(2030, 1, 31), decimal.Decimal("1.5"))]
loan.fee = False
assert Loan(graph, loan.node).fee is False
loan.delete()
assert Loan.all(graph) == []

page = web.Page.create(rdflib.Graph())
page.url, page.mail = ["x:home"], ["ann@example.org"]
page.graph.add((page.node, rdflib.URIRef("x:words"), rdflib.Literal("12")))
assert (list(web.Sheet(page.graph, page.node).url), list(page.words), list(page.mail)) == (["x:home"], [12], ["ann@example.org"])
assert raises(TypeError, lambda: page.rank.add(-1))

both = awkward.Both.create(graph)
both.size, both.size_2 = [3], [both]
assert (list(both.size), list(both.size_2)) == ([3], [both])


def mistakes(book: Book) -> None:
    # With --strict, mypy fails if one of these lines is accepted.
    book.title = 3  # type: ignore[assignment]
    book.written_by.add(book)  # type: ignore[arg-type]
    book.name  # type: ignore[attr-defined]
"""

for name, schema in SCHEMAS.items():
    Path(f"{name}.ttl").write_text(PREFIXES + schema)
    Path(f"{name}.py").write_bytes(subprocess.check_output([sys.argv[2], "codegen", f"{name}.ttl"]))
Path("program.py").write_text(PROGRAM)
subprocess.run([sys.executable, "-m", "mypy", "--strict", "program.py"], check=True)
subprocess.run([sys.executable, "program.py", sys.argv[1]], check=True)
