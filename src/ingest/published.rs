//! WebDAV properties that are published in a resource's graph, where they override extracted values.

use oxrdf::vocab::{rdf, rdfs, xsd};
use oxrdf::{Literal, NamedNode, NamedNodeRef, TripleRef};
use oxsdatatypes::{Date, DateTime, Decimal, GYear, GYearMonth};
use quick_xml::escape::escape;
use roxmltree::{Document, NS_XML_URI, Node};
use valise_drive::{Property, PropertyName};
use valise_extractors::geometry;
use valise_rdf::terms::Triples;
use valise_rdf::vocab::{PREFIXES, RDF_NAMESPACE, dc, dcterms, geo, gsp, schema, sioc, valise};

/// The properties of a resource that only the server may state.
const RESERVED: &[NamedNodeRef<'_>] = &[
    rdf::TYPE,
    rdfs::LABEL,
    dc::FORMAT,
    dcterms::CREATED,
    dcterms::MODIFIED,
    dcterms::EXTENT,
    schema::SHA256,
    sioc::LINK,
    sioc::TOPIC,
    sioc::HAS_OWNER,
    sioc::HAS_CREATOR,
    sioc::HAS_CONTAINER,
    sioc::CONTAINER_OF,
    sioc::HAS_PARENT,
    sioc::PARENT_OF,
    valise::STATUS,
    valise::MESSAGE,
    valise::TRIPLES,
    valise::LINE,
    valise::COLUMN,
    valise::PROGRESS,
    valise::SKIPPED,
    valise::ERROR,
    valise::WARNING,
    valise::VALIDATION,
    valise::REPORT,
    valise::FETCH,
    valise::REQUESTED,
    valise::SOURCE,
    valise::FETCH_METHOD,
    valise::FETCHED,
    valise::EXPIRES,
    valise::FETCH_ERROR,
];
/// The local names of properties whose extracted values are typed. A published value that parses
/// gets the same type, so that comparisons keep working.
const TIMES: &[&str] = &[
    "date",
    "dateCreated",
    "dateModified",
    "datePublished",
    "dateTimeOriginal",
];
const COUNTS: &[&str] = &[
    "numberOfPages",
    "width",
    "height",
    "orientation",
    "wordCount",
];
const MEASURES: &[&str] = &["lat", "long", "alt"];

/// The namespaces in which drive clients and other servers keep their own bookkeeping.
const CLIENT_NAMESPACES: &[&str] = &[
    "DAV:",
    "SAR:",
    "urn:schemas-microsoft-com:",
    "urn:ietf:params:xml:ns:",
    "http://schemas.microsoft.com/",
    "http://www.apple.com/",
    "http://apple.com/",
    "http://calendarserver.org/",
    "http://apache.org/dav/",
    "http://owncloud.org/",
    "http://nextcloud.org/",
    "http://nextcloud.com/",
    "http://open-collaboration-services.org/",
    "http://sabredav.org/",
    "http://ucb.openoffice.org/",
    "http://www.openlinksw.com/virtuoso/webdav/",
];

/// Returns a property's IRI, or `None` if it is not published.
pub fn predicate(PropertyName { namespace, name }: &PropertyName) -> Option<NamedNode> {
    if CLIENT_NAMESPACES
        .iter()
        .any(|client| namespace.starts_with(client))
        // A query folder adds nothing to any graph, and a shapes file may be private.
        || (namespace == valise::NAMESPACE && ["query", "shapes"].contains(&name.as_str()))
    {
        return None;
    }
    let joint = if namespace.ends_with(['/', '#', ':']) || namespace.contains('#') {
        ""
    } else {
        "#"
    };
    NamedNode::new(format!("{namespace}{joint}{name}")).ok()
}

/// Returns whether extractors or the server may give a property values, besides those that are set.
pub fn is_in_known_vocabulary(name: &PropertyName) -> bool {
    PREFIXES
        .iter()
        .any(|(_, namespace)| *namespace == name.namespace)
}

/// Returns a property with these values, as text or as a list.
pub fn property(name: &PropertyName, values: &[String], language: Option<&str>) -> Property {
    let PropertyName {
        namespace,
        name: local,
    } = name;
    let content = match values {
        [] | [_] => escape(values.concat()).into_owned(),
        _ => format!(
            "<Bag xmlns=\"{RDF_NAMESPACE}\">{}</Bag>",
            String::from_iter(
                values
                    .iter()
                    .map(|value| format!("<li>{}</li>", escape(value)))
            )
        ),
    };
    let language = language
        .map(|tag| format!(" xml:lang=\"{}\"", escape(tag)))
        .unwrap_or_default();
    let xml = format!(
        "<{local} xmlns=\"{}\"{language}>{content}</{local}>",
        escape(namespace)
    );
    Property {
        name: name.clone(),
        xml,
    }
}

/// Returns the texts of a published property, or `None` if it is other XML.
pub fn texts(property: &Property) -> Option<Vec<String>> {
    Some(
        values(property)?
            .iter()
            .map(|value| value.value().to_owned())
            .collect(),
    )
}

pub fn is_reserved(name: &PropertyName) -> bool {
    predicate(name).is_some_and(|predicate| RESERVED.contains(&predicate.as_ref()))
}

/// The values of a resource's published properties. An empty property hides the extracted values.
pub struct Published(Vec<(NamedNode, Vec<Literal>)>);

impl Published {
    pub fn of(properties: &[Property]) -> Self {
        let settable = properties
            .iter()
            .filter(|property| !is_reserved(&property.name));
        Self(
            settable
                .filter_map(|property| Some((predicate(&property.name)?, values(property)?)))
                .collect(),
        )
    }

    pub fn describe(&self, subject: NamedNodeRef<'_>, triples: &mut Triples) {
        for (predicate, values) in &self.0 {
            values
                .iter()
                .for_each(|value| triples.push(TripleRef::new(subject, predicate, value)));
        }
        if let [Some([latitude]), Some([longitude])] = self.position() {
            let geometry = geometry::triples(subject, latitude.value(), longitude.value());
            geometry
                .iter()
                .flatten()
                .for_each(|triple| triples.push(triple.as_ref()));
        }
    }

    fn position(&self) -> [Option<&[Literal]>; 2] {
        [geo::LAT, geo::LONG]
            .map(|wanted| Some(&self.0.iter().find(|(predicate, _)| *predicate == wanted)?.1[..]))
    }

    /// Removes the extracted triples that a published property overrides.
    pub fn remove_overridden(&self, subject: NamedNodeRef<'_>, extracted: Triples) -> Triples {
        if self.0.is_empty() {
            return extracted;
        }
        let mut kept = Triples::default();
        // A position that is corrected or hidden must not live on in the geometry.
        let old_geometry = (self.position() != [None, None]).then(|| geometry::node(subject));
        for triple in extracted.decoded() {
            if let Some(node) = &old_geometry
                && (triple.subject.as_ref() == node.into()
                    || (triple.predicate == gsp::HAS_GEOMETRY
                        && triple.object.as_ref() == node.into()))
            {
                continue;
            }
            let is_set = self
                .0
                .iter()
                .any(|(predicate, _)| *predicate == triple.predicate);
            if !is_set || triple.subject.as_ref() != subject.into() {
                kept.push(triple.as_ref());
            }
        }
        kept
    }
}

/// Parses a property's value as text, or as an XMP-style list of texts. Returns `None` for other
/// XML.
pub fn values(property: &Property) -> Option<Vec<Literal>> {
    let document = Document::parse(&property.xml).ok()?;
    let root = document.root_element();
    let items = match root.first_element_child() {
        None => vec![root],
        Some(list) if list.tag_name().namespace() == Some(RDF_NAMESPACE) => list
            .children()
            .filter(|item| item.has_tag_name((RDF_NAMESPACE, "li")))
            .collect(),
        Some(_) => return None,
    };
    Some(
        items
            .into_iter()
            .filter_map(|item| literal(&property.name.name, item))
            .collect(),
    )
}

fn literal(term: &str, item: Node<'_, '_>) -> Option<Literal> {
    let text: String = item
        .children()
        .filter(Node::is_text)
        .filter_map(|node| node.text())
        .collect();
    let text = Some(text.trim()).filter(|text| !text.is_empty())?;
    let datatypes = [
        (TIMES, xsd::DATE_TIME, text.parse::<DateTime>().is_ok()),
        (TIMES, xsd::DATE, text.parse::<Date>().is_ok()),
        (TIMES, xsd::G_YEAR_MONTH, text.parse::<GYearMonth>().is_ok()),
        (TIMES, xsd::G_YEAR, text.parse::<GYear>().is_ok()),
        (COUNTS, xsd::INTEGER, text.parse::<i64>().is_ok()),
        (MEASURES, xsd::DECIMAL, text.parse::<Decimal>().is_ok()),
    ];
    if let Some((_, datatype, _)) = datatypes
        .iter()
        .find(|(terms, _, fits)| *fits && terms.contains(&term))
    {
        return Some(Literal::new_typed_literal(text, *datatype));
    }
    let language = item
        .ancestors()
        .find_map(|node| node.attribute((NS_XML_URI, "lang")));
    let tagged = language
        .filter(|tag| *tag != "x-default")
        .map(|tag| Literal::new_language_tagged_literal(text, tag));
    Some(tagged.and_then(Result::ok).unwrap_or_else(|| text.into()))
}

/// Returns whether only the server may state this about `file`. Adding an `rdf:type` is allowed.
pub fn is_reserved_triple(triple: TripleRef<'_>, file: NamedNodeRef<'_>) -> bool {
    triple.subject == file.into()
        && triple.predicate != rdf::TYPE
        && RESERVED.contains(&triple.predicate)
}
