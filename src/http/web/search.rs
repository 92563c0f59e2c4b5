//! `/search`

use askama::Template;
use oxrdf::Literal;
use valise_indexer::ReadExtent;
use valise_indexer::search::{Counts, Facet, Kind, Search, SearchRequest};
use valise_ingest::address;
use valise_rdf::outcome::counted;
use valise_store::text::{Dialect, Query};

use super::card::Found;
use super::frame::Frame;
use super::links::{self, Link};
use super::paging::Pages;
use super::parts::{self, Contact, Day};
use crate::exchange::{Form, HttpError, RequestContext, Result};
use crate::sparql::{self, QuerySnapshot};

const VIEWS: [(SearchRequest, &str, &str, usize); 4] = [
    (SearchRequest::Files, "", "Files", 25),
    (SearchRequest::Photos, "photos", "Photos", 60),
    (SearchRequest::Events, "agenda", "Agenda", 100),
    (SearchRequest::Contacts, "contacts", "Contacts", 100),
];
const MOST_CHOICES: usize = 20;
const MOST_FOLDERS: usize = 6;

#[derive(Template)]
#[template(path = "search.html")]
struct Results<'a> {
    frame: &'a Frame,
    /// The current one has a note.
    views: Vec<Link>,
    /// What a new search keeps of this one.
    kept: Vec<(&'a str, &'a str)>,
    /// Each leads to the search without it.
    chosen: Vec<Link>,
    facets: Vec<(&'static str, Vec<Link>)>,
    fault: Option<String>,
    summary: String,
    folders: Vec<Link>,
    files: Vec<Found>,
    is_grid: bool,
    days: Vec<Day>,
    contacts: Vec<Contact>,
    pages: Pages,
    sparql: String,
}

pub async fn show(call: RequestContext) -> Result {
    sparql::look(call, Vec::new(), ReadExtent::Search, page).await
}

fn page(sight: &QuerySnapshot<'_>) -> Result {
    let (fields, base) = (Form::in_url(sight.call), &sight.call.site.base);
    let typed = fields.get("q").trim();
    let words = typed.to_owned();
    let frame = &Frame {
        words,
        ..Frame::of(sight.call)?.lacking(sight.view.lag.pending)
    };
    let (sought, view, _, length) = *VIEWS
        .iter()
        .find(|it| it.1 == fields.get("view"))
        .unwrap_or(&VIEWS[0]);
    let of_facet = |facet: Facet| {
        fields
            .all(facet.name())
            .map(move |it| (facet, it.to_owned()))
    };
    let chosen = Vec::from_iter(Facet::ALL.into_iter().flat_map(of_facet));
    if chosen.len() > MOST_CHOICES {
        return Err(HttpError::bad(format!(
            "a search is limited to {MOST_CHOICES} facets"
        )));
    }
    let others = fields.clone().without("page");
    let tab = |&(it, name, label, _): &(SearchRequest, &str, &str, usize)| {
        Link::new(label, others.clone().set("view", name).query()).noted(if it == sought {
            "page"
        } else {
            ""
        })
    };
    let undo = |(facet, value): &(Facet, String)| {
        Link::new(
            label(*facet, value, true),
            others.clone().without_value(facet.name(), value).query(),
        )
        .noted(heading(*facet))
    };
    let mut page = Results {
        frame,
        views: VIEWS.iter().map(tab).collect(),
        kept: chosen
            .iter()
            .map(|(it, value)| (it.name(), value.as_str()))
            .chain([("view", view)])
            .collect(),
        chosen: chosen.iter().map(undo).collect(),
        facets: Vec::new(),
        fault: None,
        summary: String::new(),
        folders: Vec::new(),
        files: Vec::new(),
        is_grid: sought == SearchRequest::Photos,
        days: Vec::new(),
        contacts: Vec::new(),
        pages: Pages::of(&fields, length),
        sparql: String::new(),
    };
    let words = match (!typed.is_empty())
        .then(|| Query::parse(typed, Dialect::People))
        .transpose()
    {
        Ok(query) => query.map(|it| (typed.to_owned(), it)),
        Err(fault) => {
            return frame.render(&Results {
                fault: Some(fault),
                ..page
            });
        }
    };
    let search = Search {
        words,
        sought,
        chosen: chosen.clone(),
    };
    let (skipped, query) = (page.pages.skipped(), search.words.as_ref().map(|it| &it.1));
    let lists_files = matches!(sought, SearchRequest::Files | SearchRequest::Photos);
    let found = search.run(
        &sight.view,
        base,
        skipped,
        if lists_files { length } else { 0 },
    )?;
    page.sparql = search.as_sparql(base);
    let is_of_use = |facet| lists_files || matches!(facet, Facet::Tag | Facet::Folder);
    let facets = found.facets.into_iter().filter(|it| is_of_use(it.0));
    page.facets = facets
        .map(|(it, counts)| (heading(it), choices(it, counts, &search, &others)))
        .collect();
    page.facets.retain(|(_, choices)| !choices.is_empty());
    if lists_files {
        page.summary = counted(
            found.total as u64,
            if page.is_grid { "photo" } else { "file" },
        );
        page.files = found
            .hits
            .into_iter()
            .map(|it| Found::of(sight, it, query))
            .collect::<Result<_>>()?;
        page.pages = page.pages.of_total(found.total);
    } else {
        let table = sight.select(&page.sparql, skipped, length)?;
        page.pages.has_more = table.has_more;
        match sought {
            SearchRequest::Events => page.days = parts::agenda(&table, &frame.links),
            _ => page.contacts = parts::contacts(&table, &frame.links),
        }
    }
    if let Some(query) =
        query.filter(|_| sought == SearchRequest::Files && skipped == 0 && chosen.is_empty())
    {
        page.folders = folders(sight, frame, query)?;
    }
    frame.render(&page)
}

/// Those whose own name matches.
fn folders(sight: &QuerySnapshot<'_>, frame: &Frame, query: &Query) -> Result<Vec<Link>> {
    let has = |phrase: &str| {
        format!(
            "bif:contains(?name, {})",
            Literal::new_simple_literal(phrase)
        )
    };
    let text = format!(
        "SELECT ?it {{ ?it a sioc:Container ; rdfs:label ?name FILTER ({}) }}",
        query.as_filter(&has)
    );
    let rows = sight.select(&text, 0, MOST_FOLDERS)?.rows;
    Ok(rows
        .iter()
        .flatten()
        .flatten()
        .map(|it| frame.links.term(it))
        .collect())
}

fn choices(facet: Facet, counts: Counts, search: &Search, fields: &Form) -> Vec<Link> {
    let is_implied = |value: &str| {
        facet == Facet::Type
            && search.sought == SearchRequest::Photos
            && value == valise_indexer::search::PICTURES
    };
    let open = counts.into_iter().filter(|(value, _)| {
        !is_implied(value) && !search.chosen.contains(&(facet, value.clone()))
    });
    let link = |(value, count): (String, usize)| {
        // A folder beneath the chosen one takes its place.
        let fields = if facet == Facet::Folder {
            fields.clone().without(facet.name())
        } else {
            fields.clone()
        };
        Link::new(
            label(facet, &value, false),
            fields.and(facet.name(), &value).query(),
        )
        .noted(count)
    };
    open.map(link).collect()
}

fn heading(facet: Facet) -> &'static str {
    ["Type", "Author", "Tag", "Year", "Camera", "Folder"][facet as usize]
}

fn label(facet: Facet, value: &str, in_full: bool) -> String {
    match facet {
        Facet::Type if let Some(kind) = Kind::named(value) => kind.label.to_owned(),
        Facet::Folder if let Ok(folder) = address::decode_path(value) => match in_full {
            true => links::place(&folder.path),
            false => folder.name,
        },
        _ => value.to_owned(),
    }
}
