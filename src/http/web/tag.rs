//! A tag's page, and the form that sets its broader tags.

use askama::Template;
use http::StatusCode;
use oxrdf::{NamedNode, Term};
use valise_drive::{DrivePath, parse_comma_list};
use valise_indexer::ReadExtent;
use valise_indexer::search::{Facet, Search, SearchTarget};
use valise_ingest::{address, sink};
use valise_rdf::terms;
use valise_rdf::vocab::skos;

use super::card::SearchHit;
use super::facts::Facts;
use super::layout::Layout;
use super::links::{Link, Links};
use super::paging::Pagination;
use crate::exchange::{Form, HttpError, RequestContext, Result};
use crate::sparql;

/// The file in the user's `Graphs/` folder that stores the tag hierarchy.
const FILE: &str = "tags.ttl";
const MAX_NEIGHBOURS: usize = 200;

#[derive(Template)]
#[template(path = "tag.html")]
struct Tag<'a> {
    layout: &'a Layout,
    name: &'a str,
    broader: Vec<Link>,
    narrower: Vec<Link>,
    /// The broader tags from the user's own file, separated by commas.
    own: String,
    search: String,
    total: usize,
    folders: Vec<Link>,
    files: Vec<SearchHit>,
    pages: Pagination,
}

pub async fn show(ctx: RequestContext) -> Result {
    let (name, own_file) = (name_in(&ctx)?, own_file(&ctx)?);
    let names = own_file
        .iter()
        .map(|file| file.as_str().to_owned())
        .collect();
    sparql::with_snapshot(ctx, names, ReadExtent::Search, move |snapshot| {
        let (layout, base) = (
            &Layout::of(snapshot.ctx)?.with_pending(snapshot.view.lag.pending),
            &snapshot.ctx.state.base,
        );
        let (tag, pages) = (
            Term::from(base.tag(&name)),
            Pagination::of(&Form::from_url(snapshot.ctx), 50),
        );
        let neighbours = |facts: &Facts<'_>, position: usize| -> Result<Vec<Link>> {
            let mut pattern = [None, Some(skos::BROADER.into()), None];
            pattern[position] = Some(tag.as_ref());
            let links = facts.matching(pattern, MAX_NEIGHBOURS)?.into_iter();
            let others = links.map(|triple| {
                if position == 0 {
                    triple.object
                } else {
                    triple.subject.into()
                }
            });
            let mut names =
                Vec::from_iter(others.filter_map(|term| base.tag_name(&terms::text(&term))));
            names.sort();
            Ok(names.iter().map(|name| layout.links.tag(name)).collect())
        };
        let own_graphs = snapshot.read(own_file.iter().map(|file| file.as_str()))?;
        let own = neighbours(&Facts::within(snapshot, own_graphs), 0)?;
        let search = Search {
            words: None,
            target: SearchTarget::Files,
            chosen: vec![(Facet::Tag, name.clone())],
        };
        let (found, facts) = (
            search.run(&snapshot.view, base, pages.skipped(), pages.length)?,
            Facts::readable(snapshot),
        );
        layout.render(&Tag {
            layout,
            name: &name,
            broader: neighbours(&facts, 0)?,
            narrower: neighbours(&facts, 2)?,
            own: Vec::from_iter(own.into_iter().map(|link| link.text)).join(", "),
            search: layout.links.search("tag", &name),
            total: found.total,
            folders: layout.links.folders(&found.folders),
            files: found
                .hits
                .into_iter()
                .map(|hit| SearchHit::of(snapshot, hit, None))
                .collect::<Result<_>>()?,
            pages: pages.of_total(found.total),
        })
    })
    .await
}

pub async fn nest(ctx: RequestContext, form: &Form) -> Result {
    let (name, base) = (name_in(&ctx)?, ctx.state.base.clone());
    let (tag, file) = (
        base.tag(&name),
        own_file(&ctx)?.ok_or_else(HttpError::sign_in)?,
    );
    let broader = parse_comma_list(form.get("broader"))
        .into_iter()
        .filter(|other| *other != name);
    let broader = Vec::from_iter(broader);
    let notice = match broader.is_empty() {
        true => format!("You have put {name} under no other tag."),
        false => format!("{name} is under {}.", broader.join(", ")),
    };
    let links = String::from_iter(
        broader
            .iter()
            .map(|other| format!("{tag} skos:broader {} . ", base.tag(other))),
    );
    let update = format!(
        "DELETE WHERE {{ GRAPH {file} {{ {tag} skos:broader ?any }} }} ;
         INSERT DATA {{ GRAPH {file} {{ {links} }} }}"
    );
    let response = super::notice::redirect_with(&ctx, &Links::of(&base).tag(&name).href, &notice);
    sparql::update_for_page(ctx, update).await?;
    Ok(response)
}

fn name_in(ctx: &RequestContext) -> Result<String> {
    match &address::decode_names(ctx.path())?[..] {
        [_, name] => Ok(name.clone()),
        _ => Err(HttpError::new(
            StatusCode::NOT_FOUND,
            "a tag's address is /tag/NAME",
        )),
    }
}

fn own_file(ctx: &RequestContext) -> Result<Option<NamedNode>> {
    let path = |user| {
        DrivePath::home_of(user)?
            .child(sink::GRAPHS)?
            .path
            .child(FILE)
    };
    let file = ctx.caller.name().map(path).transpose()?;
    Ok(file.map(|file| ctx.state.base.iri_of_path(&file.path, false)))
}
