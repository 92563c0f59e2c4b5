//! Stops a page from forging the triples that the server publishes about files and folders.

use oxrdf::vocab::{rdf, rdfs};
use oxrdf::{NamedNode, NamedNodeRef, TermRef, Triple};

use crate::vocab::{dc, dcterms, schema, sioc, sioct, valise};

/// The SIOC properties that the server gives a file or folder, and those that point to one.
const RESERVED_PROPERTIES: &str =
    "container_of has_container has_creator has_owner has_parent link parent_of topic";
const RESERVED_INVERSE_PROPERTIES: &str = "container_of creator_of owner_of parent_of topic_of";

/// Every URL on a drive contains this. Comparing with the file's IRI is not enough, because that
/// may be a placeholder while the page uses the real URL.
const DRIVE_ROOT: &str = "/DAV/";

/// Returns the triple to publish in the graph of `file`, or `None` if it is not permitted.
pub(super) fn permitted(mut triple: Triple, file: &NamedNode) -> Option<Triple> {
    let predicate = triple.predicate.as_ref();
    let is_inverse = is_among(predicate, sioc::NAMESPACE, RESERVED_INVERSE_PROPERTIES)
        && may_be_on_drive(triple.object.as_ref(), file);
    if is_inverse || predicate.as_str().starts_with(valise::NAMESPACE) {
        return None;
    }
    if !may_be_on_drive(triple.subject.as_ref().into(), file) {
        return Some(triple);
    }
    match predicate {
        // The server uses these two for upload times, but a page means the dates of its content.
        dcterms::CREATED => triple.predicate = schema::DATE_CREATED.into(),
        dcterms::MODIFIED => triple.predicate = schema::DATE_MODIFIED.into(),
        dc::FORMAT | dcterms::EXTENT | schema::SHA256 | rdfs::LABEL => return None,
        rdf::TYPE if is_folder_class(triple.object.as_ref()) => return None,
        _ if is_among(predicate, sioc::NAMESPACE, RESERVED_PROPERTIES) => return None,
        _ => {}
    }
    Some(triple)
}

fn may_be_on_drive(term: TermRef<'_>, file: &NamedNode) -> bool {
    let TermRef::NamedNode(iri) = term else {
        return false;
    };
    let origin = |iri| str::splitn(iri, 4, '/').take(3);
    let iri = iri.as_str();
    !iri.contains('#') && (iri.contains(DRIVE_ROOT) || origin(iri).eq(origin(file.as_str())))
}

fn is_folder_class(term: TermRef<'_>) -> bool {
    matches!(term, TermRef::NamedNode(class)
        if is_among(class, sioc::NAMESPACE, "Container")
            || is_among(class, sioct::NAMESPACE, "Briefcase"))
}

fn is_among(term: NamedNodeRef<'_>, namespace: &str, names: &str) -> bool {
    let name = term.as_str().strip_prefix(namespace);
    name.is_some_and(|name| names.split(' ').any(|listed| listed == name))
}
