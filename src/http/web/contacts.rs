//! The list of contacts, each with all its numbers and addresses.

use oxrdf::vocab::{rdf, rdfs};
use oxrdf::{NamedNodeRef, Term, Triple};
use valise_extractors::vocab::valise;
use valise_indexer::search::Item;
use valise_rdf::terms;
use valise_rdf::vocab::vcard;
use valise_store::text::sort_key;

use super::facts::Facts;
use super::links::{Link, Links};
use super::paging::Pagination;
use crate::exchange::Result;
use crate::sparql::QuerySnapshot;

const MAX_VALUES: usize = 100;
const ADDRESS_LINES: [&[NamedNodeRef<'_>]; 6] = [
    &[vcard::POST_OFFICE_BOX],
    &[vcard::EXTENDED_ADDRESS],
    &[vcard::STREET_ADDRESS],
    &[vcard::POSTAL_CODE, vcard::LOCALITY],
    &[vcard::REGION],
    &[vcard::COUNTRY_NAME],
];
const KINDS: [(NamedNodeRef<'_>, &str); 7] = [
    (vcard::HOME, "home"),
    (vcard::WORK, "work"),
    (vcard::CELL, "mobile"),
    (vcard::FAX, "fax"),
    (vcard::PAGER, "pager"),
    (vcard::VIDEO, "video"),
    (vcard::TEXT_PHONE, "textphone"),
];

pub struct Contact {
    pub name: Link,
    pub organization: String,
    /// The numbers, then the email and postal addresses. Each one's note is its label.
    pub details: Vec<Link>,
    pub file: Link,
}

/// Returns one page of the contacts, sorted by name. Those without one come last.
pub fn list(
    snapshot: &QuerySnapshot<'_>,
    items: &[Item],
    pages: &Pagination,
    links: &Links,
) -> Result<Vec<Contact>> {
    let facts = |item: &Item| Facts::within(snapshot, item.statements(&snapshot.view));
    let named = items.iter().map(|item| {
        Ok((
            facts(item).text(&item.term, vcard::FN)?.unwrap_or_default(),
            item,
        ))
    });
    let mut named = named.collect::<Result<Vec<_>>>()?;
    named.sort_by_cached_key(|(name, item)| {
        (name.is_empty(), sort_key(name), item.term.to_string())
    });
    let contact = |(name, item): (String, &Item)| {
        let (facts, card) = (facts(item), &item.term);
        let details = details(&facts, card)?;
        let shown = [name.as_str()]
            .into_iter()
            .chain(details.iter().map(|detail| detail.text.as_str()))
            .find(|text| !text.is_empty());
        Ok(Contact {
            name: Link::new(shown.unwrap_or("(no name)"), links.term(card).href),
            organization: facts
                .text(card, vcard::ORGANIZATION_NAME)?
                .filter(|organization| *organization != name)
                .unwrap_or_default(),
            file: links.term(&item.file),
            details,
        })
    };
    named
        .into_iter()
        .skip(pages.skipped())
        .take(pages.length)
        .map(contact)
        .collect()
}

fn details(facts: &Facts<'_>, card: &Term) -> Result<Vec<Link>> {
    let mut details = Vec::new();
    for property in [
        vcard::HAS_TELEPHONE,
        valise::MAILBOX,
        vcard::HAS_EMAIL,
        vcard::HAS_ADDRESS,
    ] {
        let mut ranked = Vec::new();
        for node in objects(facts, card, property)? {
            let rank: Option<u32> = facts
                .text(&node, valise::PREFERENCE)?
                .and_then(|rank| rank.parse().ok());
            // The IRIs end in their position on the card.
            let position = (node.to_string().len(), node.to_string());
            ranked.extend(detail(facts, &node)?.map(|link| {
                (
                    (
                        rank.unwrap_or(u32::MAX),
                        link.note.contains("fax"),
                        position,
                    ),
                    link,
                )
            }));
        }
        ranked.sort_by(|a, b| a.0.cmp(&b.0));
        for (_, link) in ranked {
            if !details.iter().any(|known: &Link| {
                known.text == link.text && (link.note.is_empty() || known.note == link.note)
            }) {
                details.push(link);
            }
        }
    }
    Ok(details)
}

/// Shows a number or an address by itself, where its place in a list cannot say that it is preferred.
pub fn detail_of(facts: &Facts<'_>, triple: &Triple) -> Result<Option<Link>> {
    let mut node = triple.object.clone();
    for mailbox in objects(facts, &triple.subject.clone().into(), valise::MAILBOX)? {
        if objects(facts, &mailbox, vcard::HAS_VALUE)?.contains(&triple.object) {
            node = mailbox;
        }
    }
    let preferred = facts
        .text(&node, valise::PREFERENCE)?
        .filter(|rank| rank == "1")
        .map_or("", |_| " (preferred)");
    Ok(detail(facts, &node)?.map(|link| Link {
        note: link.note + preferred,
        ..link
    }))
}

/// Shows a phone number, or an email or postal address, with its label as the note.
fn detail(facts: &Facts<'_>, node: &Term) -> Result<Option<Link>> {
    let target = facts
        .text(node, vcard::HAS_VALUE)?
        .unwrap_or_else(|| terms::text(node).into_owned());
    let mut lines = Vec::new();
    for properties in ADDRESS_LINES {
        let parts = properties
            .iter()
            .filter_map(|property| facts.text(node, *property).transpose())
            .collect::<Result<Vec<_>>>()?;
        lines.extend((!parts.is_empty()).then(|| parts.join(" ")));
    }
    let address = target.strip_prefix("mailto:").map(|address| {
        percent_encoding::percent_decode_str(address)
            .decode_utf8_lossy()
            .into_owned()
    });
    let Some(text) = address
        .or((!lines.is_empty()).then(|| lines.join(", ")))
        .or(facts.text(node, rdf::VALUE)?)
    else {
        return Ok(None);
    };
    let classes = objects(facts, node, rdf::TYPE)?;
    let kinds = KINDS
        .iter()
        .filter(|(class, _)| classes.contains(&class.into_owned().into()))
        .map(|(_, word)| *word);
    let label = facts
        .text(node, rdfs::LABEL)?
        .unwrap_or_else(|| Vec::from_iter(kinds).join(" "));
    let is_safe = target.starts_with("mailto:") || target.starts_with("tel:");
    Ok(Some(
        Link::new(text, if is_safe { &target } else { "" }).with_note(label),
    ))
}

fn objects(facts: &Facts<'_>, subject: &Term, property: NamedNodeRef<'_>) -> Result<Vec<Term>> {
    let found = facts.matching(
        [Some(subject.as_ref()), Some(property.into()), None],
        MAX_VALUES,
    )?;
    Ok(found.into_iter().map(|triple| triple.object).collect())
}
