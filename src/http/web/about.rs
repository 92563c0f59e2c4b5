//! The pages that describe an arbitrary IRI and a user.

use askama::Template;
use http::StatusCode;
use oxrdf::{BlankNode, NamedNode, Term};
use valise_drive::DrivePath;
use valise_indexer::ReadExtent;
use valise_indexer::search::{Facet, Search, SearchTarget};
use valise_ingest::address::{self, META};
use valise_rdf::vocab::{self, sioc};

use super::card::SearchHit;
use super::facts::{Facts, Row};
use super::layout::Layout;
use super::links::Link;
use crate::exchange::{HttpError, RequestContext, Result};
use crate::sparql::{self, QuerySnapshot};

const MAX_STATEMENTS: usize = 200;
const NEWEST_FILES: usize = 20;

#[derive(Template)]
#[template(path = "about.html")]
struct About<'a> {
    layout: &'a Layout,
    iri: &'a str,
    title: String,
    /// A link to the IRI's own page on this server, or to its URL on the web.
    elsewhere: Option<Link>,
    sections: Vec<Section>,
    sources: Vec<Link>,
}

struct Section {
    heading: &'static str,
    rows: Vec<Row>,
    /// A link to a query for all the rows, if some are not shown.
    rest: Option<String>,
}

#[derive(Template)]
#[template(path = "user.html")]
struct User<'a> {
    layout: &'a Layout,
    name: &'a str,
    about: String,
    search: String,
    total: usize,
    files: Vec<SearchHit>,
}

pub async fn show(ctx: RequestContext) -> Result {
    let iri = ctx.parameter("iri").unwrap_or_default();
    let term: Term = match iri.strip_prefix("_:") {
        Some(label) => BlankNode::new(label).map(Into::into).ok(),
        None => NamedNode::new(&iri).map(Into::into).ok(),
    }
    .ok_or_else(|| HttpError::bad_request(format!("{iri:?} is not an IRI")))?;
    sparql::with_snapshot(ctx, Vec::new(), ReadExtent::Everything, move |snapshot| {
        page(snapshot, &iri, &term)
    })
    .await
}

fn page(snapshot: &QuerySnapshot<'_>, iri: &str, term: &Term) -> Result {
    let (layout, facts) = (
        &Layout::of(snapshot.ctx)?.with_pending(snapshot.view.lag.pending),
        Facts::readable(snapshot),
    );
    let (mut sections, mut graphs) = (Vec::new(), std::collections::BTreeSet::new());
    for (heading, position, pattern) in [
        ("Said about it", 0, format!("{term} ?property ?value")),
        ("Points to it", 2, format!("?subject ?property {term}")),
    ] {
        let mut wanted = [None; 3];
        wanted[position] = Some(term.as_ref());
        let found = facts
            .statements
            .matching_with_graphs(wanted, MAX_STATEMENTS + 1)?;
        let has_more = found.len() > MAX_STATEMENTS && term.is_named_node();
        graphs.extend(found.iter().map(|(_, graph)| graph.clone()));
        // Every caller may see the definitions of Valise's own terms.
        let defined = vocab::schemas()
            .filter(|quad| position == 0 && Term::from(quad.subject.clone()) == *term);
        let mut values = Vec::new();
        for triple in found
            .into_iter()
            .take(MAX_STATEMENTS)
            .map(|statement| statement.0)
            .chain(defined.map(Into::into))
        {
            let link = match position {
                0 => facts.value(&triple)?,
                _ => Some(facts.link(&triple.subject.into())?),
            };
            values.extend(link.map(|link| (triple.predicate, link)));
        }
        let rest = has_more.then(|| layout.links.query(&format!("SELECT * {{ {pattern} }}")));
        sections.push(Section {
            heading,
            rows: facts.rows(values),
            rest,
        });
    }
    let mut sources = Vec::new();
    for name in graphs {
        let name = NamedNode::new_unchecked(name.as_str().trim_end_matches(META));
        sources.push(layout.links.term(&name.into()));
    }
    sources.sort_by(|a, b| a.text.cmp(&b.text));
    sources.dedup_by(|a, b| a.href == b.href);
    let own = layout.links.term(term);
    let elsewhere = match own.href == layout.links.about(iri) {
        false => Some(Link::new("Its page", own.href)),
        true => address::split_url(iri)
            .filter(|_| !snapshot.ctx.state.base.is_reserved(iri))
            .map(|_| Link::new("Open on the web", iri)),
    };
    let title = facts.label(term)?.unwrap_or(own.text);
    layout.render(&About {
        layout,
        iri,
        title,
        elsewhere,
        sections,
        sources,
    })
}

pub async fn show_user(ctx: RequestContext) -> Result {
    sparql::with_snapshot(ctx, Vec::new(), ReadExtent::Search, |snapshot| {
        let (ctx, base) = (snapshot.ctx, &snapshot.ctx.state.base);
        let (layout, names) = (
            &Layout::of(ctx)?.with_pending(snapshot.view.lag.pending),
            address::decode_names(ctx.path())?,
        );
        let name = match &names[..] {
            [_, name]
                if Facts::readable(snapshot)
                    .text(&base.user(name), sioc::NAME)?
                    .is_some() =>
            {
                name
            }
            _ => {
                return Err(HttpError::new(
                    StatusCode::NOT_FOUND,
                    "nothing that you may read mentions such a user",
                ));
            }
        };
        let home = address::encode_path(DrivePath::home_of(name)?.names()) + "/";
        let search = Search {
            words: None,
            target: SearchTarget::Files,
            chosen: vec![(Facet::Folder, home.clone())],
        };
        let found = search.run(&snapshot.view, base, 0, NEWEST_FILES)?;
        layout.render(&User {
            layout,
            name,
            about: layout.links.about(base.user(name).as_str()),
            search: layout.links.search("folder", &home),
            total: found.total,
            files: found
                .hits
                .into_iter()
                .map(|hit| SearchHit::of(snapshot, hit, None))
                .collect::<Result<_>>()?,
        })
    })
    .await
}
