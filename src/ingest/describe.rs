//! SIOC descriptions of files, folders and users.

use oxrdf::vocab::{rdf, rdfs, xsd};
use oxrdf::{Literal, LiteralRef, NamedNode, NamedNodeRef, TermRef, TripleRef};
use valise_drive::{Property, Resource};
use valise_rdf::outcome::{Outcome, Status, printable};
use valise_rdf::terms::Triples;
use valise_rdf::vocab::{dc, dcterms, foaf, schema, sioc, sioct, skos, valise};

use crate::address::{BaseUrl, META};
use crate::published::Published;
use crate::sink::FetchRecord;

/// Describes a resource from the catalog and its properties, without reading its content.
pub fn stored(
    stored: &Resource,
    properties: &[Property],
    sha256: Option<&str>,
    base: &BaseUrl,
) -> Triples {
    let (iri, mut description) = (base.iri(stored), Triples::default());
    resource(stored, base, &mut description);
    if let Some(sum) = sha256 {
        description.push(TripleRef::new(&iri, schema::SHA256, text(sum)));
    }
    Published::of(properties).describe(iri.as_ref(), &mut description);
    if let Some(record) = FetchRecord::among(properties) {
        fetch(iri.as_ref(), &record, &mut description);
    }
    description
}

/// Describes a creator who is not the owner. This is kept separate because that user did not choose
/// to be visible to visitors.
pub fn credit(resource: &Resource, base: &BaseUrl) -> Triples {
    let (iri, mut triples) = (base.iri(resource), Triples::default());
    if let Some(name) =
        (resource.creator.as_deref()).filter(|name| Some(*name) != resource.path.owner())
    {
        let mut about = TripleBuilder {
            subject: iri.as_ref(),
            triples: &mut triples,
        };
        about.user(sioc::HAS_CREATOR, name, base);
    }
    triples
}

/// Describes a resource from the catalog. Its users and tags are described with it, so that only
/// those who may read it can look them up.
fn resource(resource: &Resource, base: &BaseUrl, triples: &mut Triples) {
    let iri = base.iri(resource);
    let parent = resource
        .path
        .parent()
        .map(|parent| base.iri_of_path(&parent, true));
    let mut about = TripleBuilder {
        subject: iri.as_ref(),
        triples,
    };

    let (up, down) = if let Some(content) = &resource.content {
        about
            .add(rdf::TYPE, sioc::ITEM)
            .add(rdf::TYPE, foaf::DOCUMENT);
        if let Some(content) = content.if_written() {
            about.add(dcterms::EXTENT, &Literal::from(content.size));
        }
        (sioc::HAS_CONTAINER, sioc::CONTAINER_OF)
    } else {
        about.add(rdf::TYPE, sioc::CONTAINER);
        (sioc::HAS_PARENT, sioc::PARENT_OF)
    };
    about
        .add(rdfs::LABEL, text(resource.path.name()))
        .add(sioc::LINK, &iri);
    about.add(dcterms::CREATED, &date_time(resource.created));
    about.add(dcterms::MODIFIED, &date_time(resource.modified));
    if let Some(parent) = &parent {
        about.link(up, parent).add(down, &iri);
    }

    if let Some(owner) = resource
        .path
        .owner()
        .filter(|_| !resource.path.is_in_space())
    {
        about.user(sioc::HAS_OWNER, owner, base);
        if resource.creator.as_deref() == Some(owner) {
            about.add(sioc::HAS_CREATOR, &base.user(owner));
        }
        if resource.path.is_home() {
            about
                .add(rdf::TYPE, sioct::BRIEFCASE)
                .link(sioc::HAS_OWNER, &base.user(owner))
                .add(sioc::OWNER_OF, &iri);
        }
    }
    for name in &resource.tags.0 {
        let tag = base.tag(name);
        about
            .link(sioc::TOPIC, &tag)
            .add(rdf::TYPE, skos::CONCEPT)
            .add(skos::PREF_LABEL, text(name));
    }
}

/// Describes the outcome of reading a file that produced `count` triples.
pub fn outcome(file: NamedNodeRef<'_>, outcome: &Outcome, count: u64, triples: &mut Triples) {
    let mut about = TripleBuilder {
        subject: file,
        triples,
    };
    about.add(dc::FORMAT, text(&outcome.media_type));
    about.add(valise::STATUS, text(outcome.status.as_str()));
    match outcome.status {
        Status::Pending => about.add(
            valise::PROGRESS,
            &Literal::from(u64::from(outcome.progress)),
        ),
        _ => about.add(valise::TRIPLES, &Literal::from(count)),
    };
    if outcome.skipped > 0 {
        about.add(valise::SKIPPED, &Literal::from(outcome.skipped));
    }
    let messages = [
        (valise::MESSAGE, outcome.message.as_slice()),
        (valise::ERROR, &outcome.errors),
        (valise::WARNING, &outcome.warnings),
    ];
    for (property, messages) in messages {
        for message in messages {
            about.add(property, &printable(message));
        }
    }
    if let Some(place) = outcome.place {
        about.add(valise::LINE, &Literal::from(place.line));
        about.add(valise::COLUMN, &Literal::from(place.column));
    }
    if let Some(report) = &outcome.validation {
        let node = NamedNode::new_unchecked(format!("{}{META}#report", file.as_str()));
        about
            .add(valise::VALIDATION, text(report.verdict()))
            .add(valise::REPORT, &node);
        report.describe(node.as_ref(), triples);
    }
}

/// Describes when and how a file was fetched from the web.
fn fetch(file: NamedNodeRef<'_>, record: &FetchRecord, triples: &mut Triples) {
    let mut about = TripleBuilder {
        subject: file,
        triples,
    };
    about
        .add(
            valise::REQUESTED,
            NamedNodeRef::new_unchecked(&record.requested),
        )
        .add(valise::SOURCE, NamedNodeRef::new_unchecked(&record.source))
        .add(valise::FETCH_METHOD, &printable(&record.method))
        .add(valise::FETCHED, &date_time(record.fetched))
        .add(valise::EXPIRES, &date_time(record.expires));
    if let Some(error) = &record.error {
        about.add(valise::FETCH_ERROR, &printable(error));
    }
}

struct TripleBuilder<'a> {
    subject: NamedNodeRef<'a>,
    triples: &'a mut Triples,
}

impl TripleBuilder<'_> {
    fn add<'o>(
        &mut self,
        predicate: NamedNodeRef<'_>,
        object: impl Into<TermRef<'o>>,
    ) -> &mut Self {
        self.triples
            .push(TripleRef::new(self.subject, predicate, object.into()));
        self
    }

    fn user(&mut self, role: NamedNodeRef<'_>, name: &str, base: &BaseUrl) {
        self.link(role, &base.user(name))
            .add(rdf::TYPE, sioc::USER_ACCOUNT)
            .add(sioc::NAME, text(name));
    }

    /// Adds a link, and returns a builder for its target.
    fn link<'b>(
        &'b mut self,
        predicate: NamedNodeRef<'_>,
        target: &'b NamedNode,
    ) -> TripleBuilder<'b> {
        self.add(predicate, target);
        TripleBuilder {
            subject: target.as_ref(),
            triples: self.triples,
        }
    }
}

fn text(value: &str) -> LiteralRef<'_> {
    LiteralRef::new_simple_literal(value)
}

fn date_time(seconds: i64) -> Literal {
    let time = jiff::Timestamp::from_second(seconds).unwrap_or_default();
    Literal::new_typed_literal(time.to_string(), xsd::DATE_TIME)
}
