//! The vocabulary terms used in descriptions, and the prefixes that every query may use.

pub use valise_extractors::vocab::{dc, dcterms, exif, geo, gsp, ical, schema, vcard};

macro_rules! terms {
    ($namespace:literal; $($constant:ident = $name:literal),* $(,)?) => {
        pub const NAMESPACE: &str = $namespace;
        $(pub const $constant: oxrdf::NamedNodeRef<'static> =
            oxrdf::NamedNodeRef::new_unchecked(concat!($namespace, $name));)*
    };
}

pub mod sioc {
    terms! {
        "http://rdfs.org/sioc/ns#";
        CONTAINER = "Container",
        ITEM = "Item",
        USER_ACCOUNT = "UserAccount",
        CONTAINER_OF = "container_of",
        HAS_CONTAINER = "has_container",
        HAS_CREATOR = "has_creator",
        HAS_OWNER = "has_owner",
        HAS_PARENT = "has_parent",
        LINK = "link",
        NAME = "name",
        OWNER_OF = "owner_of",
        PARENT_OF = "parent_of",
        TOPIC = "topic",
    }
}

pub mod sioct {
    terms! { "http://rdfs.org/sioc/types#"; BRIEFCASE = "Briefcase" }
}

pub mod foaf {
    terms! { "http://xmlns.com/foaf/0.1/"; DOCUMENT = "Document", NAME = "name" }
}

pub mod skos {
    terms! { "http://www.w3.org/2004/02/skos/core#"; CONCEPT = "Concept", BROADER = "broader", PREF_LABEL = "prefLabel" }
}

pub mod owl {
    terms! {
        "http://www.w3.org/2002/07/owl#";
        ANNOTATION_PROPERTY = "AnnotationProperty",
        CLASS = "Class",
        DATATYPE_PROPERTY = "DatatypeProperty",
        FUNCTIONAL_PROPERTY = "FunctionalProperty",
        NAMED_INDIVIDUAL = "NamedIndividual",
        OBJECT_PROPERTY = "ObjectProperty",
        SYMMETRIC_PROPERTY = "SymmetricProperty",
        THING = "Thing",
        TRANSITIVE_PROPERTY = "TransitiveProperty",
        ALL_VALUES_FROM = "allValuesFrom",
        CARDINALITY = "cardinality",
        EQUIVALENT_CLASS = "equivalentClass",
        EQUIVALENT_PROPERTY = "equivalentProperty",
        IMPORTS = "imports",
        INTERSECTION_OF = "intersectionOf",
        INVERSE_OF = "inverseOf",
        MAX_CARDINALITY = "maxCardinality",
        MAX_QUALIFIED_CARDINALITY = "maxQualifiedCardinality",
        MIN_CARDINALITY = "minCardinality",
        MIN_QUALIFIED_CARDINALITY = "minQualifiedCardinality",
        ON_CLASS = "onClass",
        ON_DATA_RANGE = "onDataRange",
        ON_DATATYPE = "onDatatype",
        ON_PROPERTY = "onProperty",
        QUALIFIED_CARDINALITY = "qualifiedCardinality",
        SOME_VALUES_FROM = "someValuesFrom",
        UNION_OF = "unionOf",
    }
}

pub mod sh {
    terms! {
        "http://www.w3.org/ns/shacl#";
        INFO = "Info",
        NODE_SHAPE = "NodeShape",
        PROPERTY_SHAPE = "PropertyShape",
        VALIDATION_REPORT = "ValidationReport",
        VALIDATION_RESULT = "ValidationResult",
        VIOLATION = "Violation",
        WARNING = "Warning",
        ALTERNATIVE_PATH = "alternativePath",
        CLASS = "class",
        CLOSED = "closed",
        CONFORMS = "conforms",
        DATATYPE = "datatype",
        DEACTIVATED = "deactivated",
        DESCRIPTION = "description",
        FLAGS = "flags",
        FOCUS_NODE = "focusNode",
        IGNORED_PROPERTIES = "ignoredProperties",
        INVERSE_PATH = "inversePath",
        MAX_COUNT = "maxCount",
        MESSAGE = "message",
        MIN_COUNT = "minCount",
        NODE = "node",
        NODE_KIND = "nodeKind",
        ONE_OR_MORE_PATH = "oneOrMorePath",
        OR = "or",
        PATH = "path",
        PROPERTY = "property",
        QUALIFIED_VALUE_SHAPE = "qualifiedValueShape",
        QUALIFIED_VALUE_SHAPES_DISJOINT = "qualifiedValueShapesDisjoint",
        RESULT = "result",
        RESULT_MESSAGE = "resultMessage",
        RESULT_PATH = "resultPath",
        RESULT_SEVERITY = "resultSeverity",
        SEVERITY = "severity",
        SOURCE_CONSTRAINT_COMPONENT = "sourceConstraintComponent",
        SOURCE_SHAPE = "sourceShape",
        TARGET_CLASS = "targetClass",
        UNIQUE_LANG = "uniqueLang",
        VALUE = "value",
        ZERO_OR_MORE_PATH = "zeroOrMorePath",
        ZERO_OR_ONE_PATH = "zeroOrOnePath",
    }
}

pub mod sd {
    terms! {
        "http://www.w3.org/ns/sparql-service-description#";
        DATASET = "Dataset",
        GRAPH = "Graph",
        QUERY = "SPARQL11Query",
        SERVICE = "Service",
        UNION_DEFAULT_GRAPH = "UnionDefaultGraph",
        UPDATE = "SPARQL11Update",
        DEFAULT_DATASET = "defaultDataset",
        DEFAULT_GRAPH = "defaultGraph",
        ENDPOINT = "endpoint",
        FEATURE = "feature",
        RESULT_FORMAT = "resultFormat",
        SUPPORTED_LANGUAGE = "supportedLanguage",
    }
}

pub mod void {
    terms! {
        "http://rdfs.org/ns/void#";
        DATASET = "Dataset",
        CLASS = "class",
        CLASSES = "classes",
        CLASS_PARTITION = "classPartition",
        DISTINCT_OBJECTS = "distinctObjects",
        DISTINCT_SUBJECTS = "distinctSubjects",
        ENTITIES = "entities",
        PROPERTIES = "properties",
        PROPERTY = "property",
        PROPERTY_PARTITION = "propertyPartition",
        SPARQL_ENDPOINT = "sparqlEndpoint",
        TRIPLES = "triples",
    }
}

pub mod valise {
    terms! {
        "urn:valise:";
        ROW = "Row",
        COLUMN = "column",
        ERROR = "error",
        EXPIRES = "expires",
        FETCH = "fetch",
        FETCHED = "fetched",
        FETCH_ERROR = "fetchError",
        FETCH_METHOD = "fetchMethod",
        IN_SHEET = "inSheet",
        LINE = "line",
        MATCHES = "matches",
        MESSAGE = "message",
        OCCURS_BETWEEN = "occursBetween",
        PROGRESS = "progress",
        REPORT = "report",
        REQUESTED = "requested",
        SKIPPED = "skipped",
        SOURCE = "source",
        STATUS = "status",
        TRIPLES = "triples",
        VALIDATION = "validation",
        WARNING = "warning",
    }
}

pub const GEOF: &str = "http://www.opengis.net/def/function/geosparql/";
pub const UOM: &str = "http://www.opengis.net/def/uom/OGC/1.0/";
pub const RDF_NAMESPACE: &str = "http://www.w3.org/1999/02/22-rdf-syntax-ns#";

pub const XSD_NAMESPACE: &str = "http://www.w3.org/2001/XMLSchema#";

pub const PREFIXES: &[(&str, &str)] = &[
    ("attribute", valise_extractors::vocab::attribute::NAMESPACE),
    ("bif", "bif:"),
    ("dc", dc::NAMESPACE),
    ("dcterms", dcterms::NAMESPACE),
    ("element", valise_extractors::vocab::element::NAMESPACE),
    ("exif", "http://www.w3.org/2003/12/exif/ns#"),
    ("foaf", foaf::NAMESPACE),
    ("geo", "http://www.w3.org/2003/01/geo/wgs84_pos#"),
    ("gsp", gsp::NAMESPACE),
    ("ical", "http://www.w3.org/2002/12/cal/ical#"),
    ("key", valise_extractors::vocab::key::NAMESPACE),
    ("mo", "http://purl.org/ontology/mo/"),
    ("owl", owl::NAMESPACE),
    ("rdf", RDF_NAMESPACE),
    ("rdfs", "http://www.w3.org/2000/01/rdf-schema#"),
    ("schema", valise_extractors::vocab::schema::NAMESPACE),
    ("sd", sd::NAMESPACE),
    ("sh", sh::NAMESPACE),
    ("sioc", sioc::NAMESPACE),
    ("sioct", sioct::NAMESPACE),
    ("skos", skos::NAMESPACE),
    ("valise", valise::NAMESPACE),
    ("vcard", "http://www.w3.org/2006/vcard/ns#"),
    ("void", void::NAMESPACE),
    ("xsd", XSD_NAMESPACE),
];

/// Returns an IRI as a name with one of the [`PREFIXES`], if one fits.
pub fn abbreviate(iri: &str) -> Option<String> {
    let known = PREFIXES
        .iter()
        .filter_map(|(prefix, start)| Some((prefix, iri.strip_prefix(start)?)));
    known
        .min_by_key(|(_, rest)| rest.len())
        .map(|(prefix, rest)| format!("{prefix}:{rest}"))
}

/// Valise's own schemas, as pairs of file name and Turtle.
pub const SCHEMAS: &[(&str, &str)] = &[
    ("valise.ttl", include_str!("schemas/valise.ttl")),
    ("extraction.ttl", include_str!("schemas/extraction.ttl")),
];

pub fn schemas() -> impl Iterator<Item = oxrdf::Quad> {
    let parser =
        || oxrdfio::RdfParser::from_format(oxrdfio::RdfFormat::Turtle).rename_blank_nodes();
    let quads = SCHEMAS
        .iter()
        .flat_map(move |(_, turtle)| parser().for_slice(turtle));
    quads.map(|quad| quad.expect("the schemas are Turtle"))
}

/// Queries may use these too without declaring them, but no data is written with them.
pub const FUNCTION_PREFIXES: &[(&str, &str)] = &[
    ("fn", "http://www.w3.org/2005/xpath-functions#"),
    ("geof", GEOF),
    ("math", "http://www.w3.org/2005/xpath-functions/math#"),
    ("uom", UOM),
];

/// Returns a parser for queries that use [`PREFIXES`] without declaring them.
pub fn query_parser(base: &str) -> Result<spargebra::SparqlParser, oxrdf::IriParseError> {
    let parser = spargebra::SparqlParser::new().with_base_iri(base)?;
    PREFIXES
        .iter()
        .chain(FUNCTION_PREFIXES)
        .try_fold(parser, |parser, (prefix, iri)| {
            parser.with_prefix(*prefix, *iri)
        })
}

/// Returns a serializer that abbreviates with [`PREFIXES`] in Turtle and TriG.
pub fn serializer(format: oxrdfio::RdfFormat) -> oxrdfio::RdfSerializer {
    let plain = oxrdfio::RdfSerializer::from_format(format);
    if !matches!(
        format,
        oxrdfio::RdfFormat::Turtle | oxrdfio::RdfFormat::TriG
    ) {
        // A JSON-LD context would change the meaning of an IRI whose scheme is one of the prefixes.
        return plain;
    }
    PREFIXES.iter().filter(|(prefix, _)| *prefix != "bif").fold(
        plain,
        |serializer, (prefix, iri)| {
            serializer
                .with_prefix(*prefix, *iri)
                .expect("the namespaces are IRIs")
        },
    )
}
