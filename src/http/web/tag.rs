//! A tag's page, and putting one tag beneath another.

use askama::Template;
use http::StatusCode;
use oxrdf::{NamedNode, Term};
use valise_drive::{DrivePath, comma_list};
use valise_indexer::ReadExtent;
use valise_indexer::search::{Facet, Search, SearchRequest};
use valise_ingest::{address, sink};
use valise_rdf::terms;
use valise_rdf::vocab::skos;

use super::card::Found;
use super::facts::Facts;
use super::frame::{Frame, redirect};
use super::links::{Link, Links};
use super::paging::Pages;
use crate::exchange::{Form, HttpError, RequestContext, Result};
use crate::sparql;

/// In the user's `Graphs/`.
const FILE: &str = "tags.ttl";
const MOST_NEIGHBOURS: usize = 200;

#[derive(Template)]
#[template(path = "tag.html")]
struct Tag<'a> {
    frame: &'a Frame,
    name: &'a str,
    broader: Vec<Link>,
    narrower: Vec<Link>,
    /// The broader tags that the user's own file gives.
    own: String,
    search: String,
    total: usize,
    files: Vec<Found>,
    pages: Pages,
}

pub async fn show(call: RequestContext) -> Result {
    let (name, own_file) = (name_in(&call)?, own_file(&call)?);
    let names = own_file.iter().map(|it| it.as_str().to_owned()).collect();
    sparql::look(call, names, ReadExtent::Search, move |sight| {
        let (frame, base) = (
            &Frame::of(sight.call)?.lacking(sight.view.lag.pending),
            &sight.call.site.base,
        );
        let (tag, pages) = (
            Term::from(base.tag(&name)),
            Pages::of(&Form::in_url(sight.call), 50),
        );
        let neighbours = |facts: &Facts<'_>, place: usize| -> Result<Vec<Link>> {
            let mut pattern = [None, Some(skos::BROADER.into()), None];
            pattern[place] = Some(tag.as_ref());
            let links = facts.matching(pattern, MOST_NEIGHBOURS)?.into_iter();
            let others = links.map(|it| {
                if place == 0 {
                    it.object
                } else {
                    it.subject.into()
                }
            });
            let mut names = Vec::from_iter(others.filter_map(|it| base.tag_name(terms::text(&it))));
            names.sort();
            Ok(names.iter().map(|it| frame.links.tag(it)).collect())
        };
        let own_graphs = sight.read(own_file.iter().map(|file| file.as_str()))?;
        let own = neighbours(&Facts::within(sight, own_graphs), 0)?;
        let search = Search {
            words: None,
            sought: SearchRequest::Files,
            chosen: vec![(Facet::Tag, name.clone())],
        };
        let (found, facts) = (
            search.run(&sight.view, base, pages.skipped(), pages.length)?,
            Facts::readable(sight),
        );
        frame.render(&Tag {
            frame,
            name: &name,
            broader: neighbours(&facts, 0)?,
            narrower: neighbours(&facts, 2)?,
            own: Vec::from_iter(own.into_iter().map(|it| it.text)).join(", "),
            search: frame.links.search("tag", &name),
            total: found.total,
            files: found
                .hits
                .into_iter()
                .map(|it| Found::of(sight, it, None))
                .collect::<Result<_>>()?,
            pages: pages.of_total(found.total),
        })
    })
    .await
}

pub async fn nest(call: RequestContext, form: &Form) -> Result {
    let (name, base) = (name_in(&call)?, call.site.base.clone());
    let (tag, file) = (
        base.tag(&name),
        own_file(&call)?.ok_or_else(HttpError::sign_in)?,
    );
    let broader = comma_list(form.get("broader"))
        .into_iter()
        .filter(|it| *it != name);
    let links =
        String::from_iter(broader.map(|it| format!("{tag} skos:broader {} . ", base.tag(&it))));
    let update = format!(
        "DELETE WHERE {{ GRAPH {file} {{ {tag} skos:broader ?any }} }} ;
         INSERT DATA {{ GRAPH {file} {{ {links} }} }}"
    );
    sparql::update_for_page(call, update).await?;
    Ok(redirect(
        &(Links::of(&base).tag(&name).href + "?done=saved"),
    ))
}

fn name_in(call: &RequestContext) -> Result<String> {
    match &address::decode_names(call.path())?[..] {
        [_, name] => Ok(name.clone()),
        _ => Err(HttpError::new(
            StatusCode::NOT_FOUND,
            "a tag's address is /tag/NAME",
        )),
    }
}

fn own_file(call: &RequestContext) -> Result<Option<NamedNode>> {
    let path = |user| {
        DrivePath::home_of(user)?
            .child(sink::GRAPHS)?
            .path
            .child(FILE)
    };
    let file = call.caller.name().map(path).transpose()?;
    Ok(file.map(|it| call.site.base.iri_of_path(&it.path, false)))
}
