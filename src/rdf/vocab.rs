//! The vocabulary terms used in descriptions, and the prefixes that every query may use.

pub use valise_extractors::vocab::{dc, dcterms, exif, geo, ical, schema, vcard};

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
        COLUMN = "column",
        ERROR = "error",
        EXPIRES = "expires",
        FETCH = "fetch",
        FETCHED = "fetched",
        FETCH_ERROR = "fetchError",
        FETCH_METHOD = "fetchMethod",
        LINE = "line",
        MATCHES = "matches",
        MESSAGE = "message",
        OCCURS_BETWEEN = "occursBetween",
        PROGRESS = "progress",
        REQUESTED = "requested",
        SKIPPED = "skipped",
        SOURCE = "source",
        STATUS = "status",
        TRIPLES = "triples",
        WARNING = "warning",
    }
}

pub const RDF_NAMESPACE: &str = "http://www.w3.org/1999/02/22-rdf-syntax-ns#";

pub const PREFIXES: &[(&str, &str)] = &[
    ("attribute", valise_extractors::vocab::attribute::NAMESPACE),
    ("bif", "bif:"),
    ("dc", dc::NAMESPACE),
    ("dcterms", dcterms::NAMESPACE),
    ("element", valise_extractors::vocab::element::NAMESPACE),
    ("exif", "http://www.w3.org/2003/12/exif/ns#"),
    ("foaf", foaf::NAMESPACE),
    ("geo", "http://www.w3.org/2003/01/geo/wgs84_pos#"),
    ("ical", "http://www.w3.org/2002/12/cal/ical#"),
    ("key", valise_extractors::vocab::key::NAMESPACE),
    ("mo", "http://purl.org/ontology/mo/"),
    ("owl", "http://www.w3.org/2002/07/owl#"),
    ("rdf", RDF_NAMESPACE),
    ("rdfs", "http://www.w3.org/2000/01/rdf-schema#"),
    ("schema", valise_extractors::vocab::schema::NAMESPACE),
    ("sd", sd::NAMESPACE),
    ("sioc", sioc::NAMESPACE),
    ("sioct", sioct::NAMESPACE),
    ("skos", skos::NAMESPACE),
    ("valise", valise::NAMESPACE),
    ("vcard", "http://www.w3.org/2006/vcard/ns#"),
    ("void", void::NAMESPACE),
    ("xsd", "http://www.w3.org/2001/XMLSchema#"),
];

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
    ("math", "http://www.w3.org/2005/xpath-functions/math#"),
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
