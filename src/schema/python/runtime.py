"""Typed classes over an rdflib graph. An object holds no data: each attribute reads and writes the graph."""

from __future__ import annotations

import collections.abc
import datetime
import decimal
import typing
import uuid

import rdflib

_T = typing.TypeVar("_T")
_T_co = typing.TypeVar("_T_co", covariant=True)
_N = typing.TypeVar("_N", bound="_Node")


class _Node:
    TYPE: typing.ClassVar[rdflib.URIRef] = rdflib.RDFS.Resource

    def __init__(self, graph: rdflib.Graph, node: rdflib.IdentifiedNode | str) -> None:
        """Views a node as this class, and writes nothing."""
        self.graph = graph
        self.node = node if isinstance(node, rdflib.IdentifiedNode) else rdflib.URIRef(node)

    @classmethod
    def create(cls, graph: rdflib.Graph, node: rdflib.IdentifiedNode | str | None = None) -> typing.Self:
        """Gives a node this class as its type. Without a node, it gets a new urn:uuid: IRI."""
        created = cls(graph, uuid.uuid4().urn if node is None else node)
        graph.add((created.node, rdflib.RDF.type, cls.TYPE))
        return created

    @classmethod
    def all(cls, graph: rdflib.Graph) -> list[typing.Self]:
        """Returns the instances of this class and of its subclasses, each as the class that it has."""
        classes: dict[rdflib.term.Node, type[typing.Self]] = {}
        remaining = [cls]
        while remaining:
            found = remaining.pop()
            if found.TYPE not in classes:
                classes[found.TYPE] = found
                remaining += found.__subclasses__()
        instances: dict[rdflib.IdentifiedNode, typing.Self] = {}
        for node, kind in graph.subject_objects(rdflib.RDF.type):
            if kind in classes and isinstance(node, rdflib.IdentifiedNode) and not isinstance(instances.get(node), classes[kind]):
                instances[node] = classes[kind](graph, node)
        return list(instances.values())

    def delete(self) -> None:
        """Removes all statements about this node, and all links to it."""
        self.graph.remove((self.node, None, None))
        self.graph.remove((None, None, self.node))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Node) and self.node == other.node

    def __hash__(self) -> int:
        return hash(self.node)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.node.n3()})"


class _Converter(typing.Protocol[_T_co]):
    """Each method returns None for what is not of its kind."""

    def read(self, graph: rdflib.Graph, term: rdflib.term.Node, is_strict: bool) -> _T_co | None: ...

    def write(self, value: object) -> rdflib.term.Node | None: ...


class _Value(typing.Generic[_T]):
    def __init__(self, kind: type[_T], datatype: str) -> None:
        self.kind = kind
        self.datatype = None if datatype == str(rdflib.XSD.string) else rdflib.URIRef(datatype)

    def read(self, graph: rdflib.Graph, term: rdflib.term.Node, is_strict: bool) -> _T | None:
        if not isinstance(term, rdflib.Literal):
            return None
        value = str(term) if term.language else term.toPython()
        if not is_strict and type(value) in (int, decimal.Decimal) and self.kind in (decimal.Decimal, float):
            value = float(value) if self.kind is float else decimal.Decimal(value)
        return value if type(value) is self.kind else None

    def write(self, value: object) -> rdflib.term.Node | None:
        if isinstance(value, rdflib.Literal):
            return value if self.kind is str else None
        if self.kind is float and type(value) is int:
            value = float(value)
        # To Python, a bool is an int and a datetime is a date.
        is_narrower = isinstance(value, (bool, datetime.datetime)) and self.kind in (int, datetime.date)
        if is_narrower or not isinstance(value, self.kind):
            return None
        # Only a literal that is made from text is checked against its datatype's bounds.
        literal = rdflib.Literal(str(int(value)) if isinstance(value, int) and self.kind is int else value, datatype=self.datatype)
        return None if literal.ill_typed else literal


class _SchemaOrgValue(_Value[_T]):
    """Published data has such values as plain text, or with a datatype of schema.org's."""

    def read(self, graph: rdflib.Graph, term: rdflib.term.Node, is_strict: bool) -> _T | None:
        if isinstance(term, rdflib.Literal) and not is_strict:
            term = rdflib.Literal(str(term), datatype=self.datatype)
        return super().read(graph, term, is_strict)


class _Url:
    def read(self, graph: rdflib.Graph, term: rdflib.term.Node, is_strict: bool) -> str | None:
        return str(term) if isinstance(term, (rdflib.URIRef, rdflib.Literal)) and not is_strict else None

    def write(self, value: object) -> rdflib.term.Node | None:
        return rdflib.URIRef(value) if isinstance(value, str) else None


class _AnyLiteral:
    def read(self, graph: rdflib.Graph, term: rdflib.term.Node, is_strict: bool) -> rdflib.Literal | None:
        return term if isinstance(term, rdflib.Literal) else None

    def write(self, value: object) -> rdflib.term.Node | None:
        return value if isinstance(value, rdflib.Literal) else None


class _Link(typing.Generic[_N]):
    def __init__(self, kind: collections.abc.Callable[[], type[_N]]) -> None:
        self.kind = kind

    def read(self, graph: rdflib.Graph, term: rdflib.term.Node, is_strict: bool) -> _N | None:
        if not isinstance(term, rdflib.IdentifiedNode) or (is_strict and (term, rdflib.RDF.type, self.kind().TYPE) not in graph):
            return None
        return self.kind()(graph, term)

    def write(self, value: object) -> rdflib.term.Node | None:
        return value.node if isinstance(value, self.kind()) else None


class _Property(typing.Generic[_T]):
    def __init__(self, iri: str, *converters: _Converter[_T]) -> None:
        self.iri = rdflib.URIRef(iri)
        self.converters = converters

    def read(self, owner: _Node) -> list[_T]:
        return [self.value(owner, term) for term in owner.graph.objects(owner.node, self.iri)]

    def read_single(self, owner: _Node) -> _T | None:
        values = self.read(owner)
        if len(values) > 1:
            raise ValueError(f"{owner} has {len(values)} values of <{self.iri}>, and the schema allows one")
        return values[0] if values else None

    def replace(self, owner: _Node, values: collections.abc.Iterable[_T]) -> None:
        terms = [self.term(value) for value in values]
        owner.graph.remove((owner.node, self.iri, None))
        for term in terms:
            owner.graph.add((owner.node, self.iri, term))

    def value(self, owner: _Node, term: rdflib.term.Node) -> _T:
        # Where there is a choice, an exact match goes first.
        for is_strict in [True, False] if len(self.converters) > 1 else [False]:
            for converter in self.converters:
                if (value := converter.read(owner.graph, term, is_strict)) is not None:
                    return value
        raise ValueError(f"{owner} has {term.n3()} as <{self.iri}>, which the schema does not allow")

    def term(self, value: object) -> rdflib.term.Node:
        for converter in self.converters:
            if (term := converter.write(value)) is not None:
                return term
        raise TypeError(f"the schema does not allow {value!r} as <{self.iri}>")


class One(_Property[_T]):
    """A property with exactly one value."""

    @typing.overload
    def __get__(self, owner: None, kind: object = None) -> One[_T]: ...

    @typing.overload
    def __get__(self, owner: _Node, kind: object = None) -> _T: ...

    def __get__(self, owner: _Node | None, kind: object = None) -> One[_T] | _T:
        if owner is None:
            return self
        if (value := self.read_single(owner)) is None:
            raise ValueError(f"{owner} has no <{self.iri}>, and the schema requires one")
        return value

    def __set__(self, owner: _Node, value: _T) -> None:
        self.replace(owner, [value])


class Maybe(_Property[_T]):
    """A property with one value or none."""

    @typing.overload
    def __get__(self, owner: None, kind: object = None) -> Maybe[_T]: ...

    @typing.overload
    def __get__(self, owner: _Node, kind: object = None) -> _T | None: ...

    def __get__(self, owner: _Node | None, kind: object = None) -> Maybe[_T] | _T | None:
        return self if owner is None else self.read_single(owner)

    def __set__(self, owner: _Node, value: _T | None) -> None:
        self.replace(owner, [] if value is None else [value])


class Values(collections.abc.MutableSet[_T]):
    """The values of one node's property. Changing the set changes the graph."""

    def __init__(self, owner: _Node, of: _Property[_T]) -> None:
        self._owner, self._property = owner, of

    @classmethod
    def _from_iterable(cls, values: collections.abc.Iterable[_T_co]) -> set[_T_co]:
        return set(values)

    def __iter__(self) -> collections.abc.Iterator[_T]:
        return iter(self._property.read(self._owner))

    def __len__(self) -> int:
        return len(self._property.read(self._owner))

    def __contains__(self, value: object) -> bool:
        return value in self._property.read(self._owner)

    def add(self, value: _T) -> None:
        self._owner.graph.add((self._owner.node, self._property.iri, self._property.term(value)))

    def discard(self, value: _T) -> None:
        graph, node, iri = self._owner.graph, self._owner.node, self._property.iri
        for term in list(graph.objects(node, iri)):
            if self._property.value(self._owner, term) == value:
                graph.remove((node, iri, term))

    def __repr__(self) -> str:
        return repr(set(self))


class Many(_Property[_T]):
    """A property with any number of values."""

    @typing.overload
    def __get__(self, owner: None, kind: object = None) -> Many[_T]: ...

    @typing.overload
    def __get__(self, owner: _Node, kind: object = None) -> Values[_T]: ...

    def __get__(self, owner: _Node | None, kind: object = None) -> Many[_T] | Values[_T]:
        return self if owner is None else Values(owner, self)

    def __set__(self, owner: _Node, values: collections.abc.Set[_T] | list[_T]) -> None:
        if isinstance(values, str):
            raise TypeError(f"<{self.iri}> takes a set or a list of values")
        # After |= or -=, the graph has the values already.
        if not (isinstance(values, Values) and values._property is self and values._owner is owner):
            self.replace(owner, values)
