//! `/search`: full-text and faceted search over files, photos, events and contacts.

use askama::Template;
use valise_indexer::ReadExtent;
use valise_indexer::search::{Counts, Facet, FileType, Search, SearchTarget};
use valise_ingest::address;
use valise_rdf::outcome::counted;
use valise_store::text::{Dialect, Query};

use super::agenda::Agenda;
use super::card::SearchHit;
use super::contacts::{self, Contact};
use super::layout::Layout;
use super::links::{self, Link};
use super::paging::Pagination;
use crate::exchange::{Form, HttpError, RequestContext, Result};
use crate::sparql::{self, QuerySnapshot};

const VIEWS: [(SearchTarget, &str, &str, usize); 4] = [
    (SearchTarget::Files, "", "Files", 25),
    (SearchTarget::Photos, "photos", "Photos", 60),
    (SearchTarget::Events, "agenda", "Agenda", 100),
    (SearchTarget::Contacts, "contacts", "Contacts", 100),
];
const MAX_CHOICES: usize = 20;

#[derive(Template)]
#[template(path = "search.html")]
struct Results<'a> {
    layout: &'a Layout,
    /// The view tabs. The current one has a non-empty note.
    views: Vec<Link>,
    /// The parameters that carry over to a new search.
    kept: Vec<(&'a str, &'a str)>,
    /// The selected facets. Each links to the search without it.
    chosen: Vec<Link>,
    facets: Vec<(&'static str, Vec<Link>)>,
    error: Option<String>,
    summary: String,
    folders: Vec<Link>,
    files: Vec<SearchHit>,
    is_grid: bool,
    agenda: Option<Agenda>,
    contacts: Vec<Contact>,
    pages: Pagination,
    sparql: String,
    /// The query string of a query folder for this search.
    parameters: String,
}

pub async fn show(ctx: RequestContext) -> Result {
    sparql::with_snapshot(ctx, Vec::new(), ReadExtent::Search, page).await
}

fn page(snapshot: &QuerySnapshot<'_>) -> Result {
    let (fields, base) = (Form::from_url(snapshot.ctx), &snapshot.ctx.state.base);
    let typed = fields.get("q").trim();
    let words = typed.to_owned();
    let layout = &Layout {
        words,
        ..Layout::of(snapshot.ctx)?.with_pending(snapshot.view.lag.pending)
    };
    let (kind, view, _, length) = *VIEWS
        .iter()
        .find(|view| view.1 == fields.get("view"))
        .unwrap_or(&VIEWS[0]);
    let of_facet = |facet: Facet| {
        fields
            .all(facet.name())
            .map(move |value| (facet, value.to_owned()))
    };
    let chosen = Vec::from_iter(
        Facet::ALL
            .into_iter()
            .filter(|facet| applies(*facet, kind))
            .flat_map(of_facet),
    );
    if chosen.len() > MAX_CHOICES {
        return Err(HttpError::bad_request(format!(
            "a search is limited to {MAX_CHOICES} facets"
        )));
    }
    let others = fields.clone().without("page");
    let tab = |&(candidate, name, label, _): &(SearchTarget, &str, &str, usize)| {
        let is_dropped = |facet: &Facet| {
            !applies(*facet, candidate) || (*facet == Facet::Type && candidate != kind)
        };
        let kept = Facet::ALL
            .into_iter()
            .filter(is_dropped)
            .fold(others.clone(), |kept, facet| kept.without(facet.name()));
        Link::new(label, kept.set("view", name).query()).with_note(if candidate == kind {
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
        .with_note(heading(*facet))
    };
    let mut page = Results {
        layout,
        views: VIEWS.iter().map(tab).collect(),
        kept: chosen
            .iter()
            .map(|(facet, value)| (facet.name(), value.as_str()))
            .chain([("view", view), ("tz", fields.get("tz"))])
            .collect(),
        chosen: chosen.iter().map(undo).collect(),
        facets: Vec::new(),
        error: None,
        summary: String::new(),
        folders: Vec::new(),
        files: Vec::new(),
        is_grid: kind == SearchTarget::Photos,
        agenda: None,
        contacts: Vec::new(),
        pages: Pagination::of(&fields, length),
        sparql: String::new(),
        parameters: chosen
            .iter()
            .fold(
                Form::default().set("q", typed).set("view", view),
                |fields, (facet, value)| fields.and(facet.name(), value),
            )
            .query(),
    };
    let words = match (!typed.is_empty())
        .then(|| Query::parse(typed, Dialect::SearchBox))
        .transpose()
    {
        // People look a name up by its start.
        Ok(Some(query)) if kind == SearchTarget::Contacts => {
            Some((typed.to_owned(), query.with_prefixes()))
        }
        Ok(query) => query.map(|words| (typed.to_owned(), words)),
        Err(error) => {
            return layout.render(&Results {
                error: Some(error),
                ..page
            });
        }
    };
    let search = Search {
        words,
        target: kind,
        chosen: chosen.clone(),
    };
    let (skipped, query) = (
        page.pages.skipped(),
        search.words.as_ref().map(|words| &words.1),
    );
    let lists_files = matches!(kind, SearchTarget::Files | SearchTarget::Photos);
    let found = search.run(
        &snapshot.view,
        base,
        skipped,
        if lists_files { length } else { 0 },
    )?;
    let facets = found
        .facets
        .into_iter()
        .filter(|facet| applies(facet.0, kind));
    page.facets = facets
        .map(|(facet, counts)| (heading(facet), choices(facet, counts, &search, &others)))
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
            .map(|hit| SearchHit::of(snapshot, hit, query))
            .collect::<Result<_>>()?;
        page.pages = page.pages.of_total(found.total);
    } else if kind == SearchTarget::Events {
        let agenda = Agenda::of(snapshot, &found.items, &fields, &page.pages, &layout.links)?;
        page.pages = page.pages.of_total(agenda.total);
        page.agenda = Some(agenda);
    } else {
        page.contacts = contacts::list(snapshot, &found.items, &page.pages, &layout.links)?;
        page.pages = page.pages.of_total(found.items.len());
    }
    page.sparql = search.as_sparql(
        base,
        page.agenda.as_ref().map_or(["", ""], |agenda| {
            agenda.period.each_ref().map(String::as_str)
        }),
    );
    if kind == SearchTarget::Files && skipped == 0 && chosen.len() == usize::from(query.is_none()) {
        page.folders = layout.links.folders(&found.folders);
    }
    layout.render(&page)
}

/// Returns whether a facet can narrow down what a view shows.
fn applies(facet: Facet, target: SearchTarget) -> bool {
    matches!(target, SearchTarget::Files | SearchTarget::Photos)
        || matches!(facet, Facet::Tag | Facet::Folder)
}

fn choices(facet: Facet, counts: Counts, search: &Search, fields: &Form) -> Vec<Link> {
    let is_implied = |value: &str| {
        facet == Facet::Type
            && search.target == SearchTarget::Photos
            && value == valise_indexer::search::PICTURES
    };
    let open = counts.into_iter().filter(|(value, _)| {
        !is_implied(value)
            && !search.chosen.iter().any(|(chosen, known)| {
                *chosen == facet
                    && (known == value
                        || (facet == Facet::Tag && known.to_lowercase() == value.to_lowercase()))
            })
    });
    let link = |(value, count): (String, usize)| {
        // A subfolder replaces the selected folder.
        let fields = if facet == Facet::Folder {
            fields.clone().without(facet.name())
        } else {
            fields.clone()
        };
        Link::new(
            label(facet, &value, false),
            fields.and(facet.name(), &value).query(),
        )
        .with_note(count)
    };
    open.map(link).collect()
}

fn heading(facet: Facet) -> &'static str {
    ["Type", "Author", "Tag", "Year", "Camera", "Folder"][facet as usize]
}

fn label(facet: Facet, value: &str, in_full: bool) -> String {
    match facet {
        Facet::Type if let Some(file_kind) = FileType::named(value) => file_kind.label.to_owned(),
        Facet::Folder if let Ok(folder) = address::decode_path(value) => match in_full {
            true => links::display_path(&folder.path),
            false => folder.name,
        },
        _ => value.to_owned(),
    }
}
