//! The page of any IRI, and of a user.

use askama::Template;
use http::StatusCode;
use oxrdf::{BlankNode, NamedNode, Term};
use valise_drive::DrivePath;
use valise_indexer::ReadExtent;
use valise_indexer::search::{Facet, Search, SearchRequest};
use valise_ingest::address::{self, META};
use valise_rdf::vocab::{self, sioc};

use super::card::Found;
use super::facts::{Facts, Row};
use super::frame::Frame;
use super::links::Link;
use crate::exchange::{HttpError, RequestContext, Result};
use crate::sparql::{self, QuerySnapshot};

const MOST_STATEMENTS: usize = 200;
const NEWEST_FILES: usize = 20;

#[derive(Template)]
#[template(path = "about.html")]
struct About<'a> {
    frame: &'a Frame,
    iri: &'a str,
    title: String,
    /// Its own page here, or its address on the web.
    elsewhere: Option<Link>,
    sections: Vec<Section>,
    sources: Vec<Link>,
}

struct Section {
    heading: &'static str,
    rows: Vec<Row>,
    /// A query for all, if there are more.
    rest: Option<String>,
}

#[derive(Template)]
#[template(path = "user.html")]
struct User<'a> {
    frame: &'a Frame,
    name: &'a str,
    about: String,
    search: String,
    total: usize,
    files: Vec<Found>,
}

pub async fn show(call: RequestContext) -> Result {
    let iri = call.parameter("iri").unwrap_or_default();
    let term: Term = match iri.strip_prefix("_:") {
        Some(label) => BlankNode::new(label).map(Into::into).ok(),
        None => NamedNode::new(&iri).map(Into::into).ok(),
    }
    .ok_or_else(|| HttpError::bad(format!("{iri:?} is not an IRI")))?;
    sparql::look(call, Vec::new(), ReadExtent::Everything, move |sight| {
        page(sight, &iri, &term)
    })
    .await
}

fn page(sight: &QuerySnapshot<'_>, iri: &str, term: &Term) -> Result {
    let (frame, facts) = (
        &Frame::of(sight.call)?.lacking(sight.view.lag.pending),
        Facts::readable(sight),
    );
    let (mut sections, mut graphs) = (Vec::new(), std::collections::BTreeSet::new());
    for (heading, place, pattern) in [
        ("Said about it", 0, format!("{term} ?property ?value")),
        ("Points to it", 2, format!("?subject ?property {term}")),
    ] {
        let mut wanted = [None; 3];
        wanted[place] = Some(term.as_ref());
        let found = facts
            .statements
            .matching_with_graphs(wanted, MOST_STATEMENTS + 1)?;
        let has_more = found.len() > MOST_STATEMENTS && term.is_named_node();
        graphs.extend(found.iter().map(|(_, graph)| graph.clone()));
        // Our own terms are defined for everyone.
        let defined =
            vocab::schemas().filter(|it| place == 0 && Term::from(it.subject.clone()) == *term);
        let mut values = Vec::new();
        for triple in found
            .into_iter()
            .take(MOST_STATEMENTS)
            .map(|it| it.0)
            .chain(defined.map(Into::into))
        {
            let other = if place == 0 {
                triple.object
            } else {
                triple.subject.into()
            };
            values.push((triple.predicate, facts.link(&other)?));
        }
        let rest = has_more.then(|| frame.links.query(&format!("SELECT * {{ {pattern} }}")));
        sections.push(Section {
            heading,
            rows: facts.rows(values),
            rest,
        });
    }
    let mut sources = Vec::new();
    for name in graphs {
        let name = NamedNode::new_unchecked(name.as_str().trim_end_matches(META));
        sources.push(frame.links.term(&name.into()));
    }
    sources.sort_by(|a, b| a.text.cmp(&b.text));
    sources.dedup_by(|a, b| a.href == b.href);
    let own = frame.links.term(term);
    let elsewhere = match own.href == frame.links.about(iri) {
        false => Some(Link::new("Its page", own.href)),
        true => address::split_url(iri)
            .filter(|_| !sight.call.site.base.reserves(iri))
            .map(|_| Link::new("Open on the web", iri)),
    };
    let title = facts.label(term)?.unwrap_or(own.text);
    frame.render(&About {
        frame,
        iri,
        title,
        elsewhere,
        sections,
        sources,
    })
}

pub async fn show_user(call: RequestContext) -> Result {
    sparql::look(call, Vec::new(), ReadExtent::Search, |sight| {
        let (call, base) = (sight.call, &sight.call.site.base);
        let (frame, names) = (
            &Frame::of(call)?.lacking(sight.view.lag.pending),
            address::decode_names(call.path())?,
        );
        let name = match &names[..] {
            [_, name]
                if Facts::readable(sight)
                    .text(&base.user(name), sioc::NAME)?
                    .is_some() =>
            {
                name
            }
            _ => {
                return Err(HttpError::new(
                    StatusCode::NOT_FOUND,
                    "nothing that you may read tells of such a user",
                ));
            }
        };
        let home = address::encode_path(DrivePath::home_of(name)?.names()) + "/";
        let search = Search {
            words: None,
            sought: SearchRequest::Files,
            chosen: vec![(Facet::Folder, home.clone())],
        };
        let found = search.run(&sight.view, base, 0, NEWEST_FILES)?;
        frame.render(&User {
            frame,
            name,
            about: frame.links.about(base.user(name).as_str()),
            search: frame.links.search("folder", &home),
            total: found.total,
            files: found
                .hits
                .into_iter()
                .map(|it| Found::of(sight, it, None))
                .collect::<Result<_>>()?,
        })
    })
    .await
}
