//! Translates a search into an equivalent SPARQL query. User input appears only in literals.

use oxrdf::Literal;
use valise_ingest::address::BaseUrl;

use super::{Facet, FileType, Search, SearchTarget};

impl Search {
    pub fn as_sparql(&self, base: &BaseUrl) -> String {
        let today = Literal::from(jiff::Timestamp::now().strftime("%F").to_string());
        let (columns, mut lines, end) = match self.target {
            SearchTarget::Files | SearchTarget::Photos => (
                "DISTINCT ?file ?name",
                vec!["?file a sioc:Item ; rdfs:label ?name .".to_owned()],
                "ORDER BY ?name",
            ),
            SearchTarget::Events => (
                "DISTINCT ?it ?start ?summary ?location ?rule ?file",
                vec![
                    "?file dcterms:hasPart ?it .".to_owned(),
                    "?it a ical:Vevent ; ical:dtstart ?start .".to_owned(),
                    "OPTIONAL { ?it ical:summary ?summary }".to_owned(),
                    "OPTIONAL { ?it ical:location ?location }".to_owned(),
                    "OPTIONAL { ?it ical:rrule/ical:freq ?rule }".to_owned(),
                    format!("BIND (STR(?start) < {today} AS ?isPast)"),
                ],
                "ORDER BY ?isPast IF(?isPast, \"\", STR(?start)) DESC(STR(?start)) ?it",
            ),
            SearchTarget::Contacts => (
                "?it ?name ?file (MIN(?org) AS ?organization) (MIN(?mail) AS ?email) (MIN(?number) AS ?phone)",
                vec![
                    "?file dcterms:hasPart ?it .".to_owned(),
                    "?it vcard:fn ?name .".to_owned(),
                    "OPTIONAL { ?it vcard:organization-name ?org }".to_owned(),
                    "OPTIONAL { ?it vcard:hasEmail ?mail }".to_owned(),
                    "OPTIONAL { ?it vcard:hasTelephone/rdf:value ?number }".to_owned(),
                ],
                "GROUP BY ?it ?name ?file\nORDER BY LCASE(?name) ?it",
            ),
        };
        lines.extend(self.words.as_ref().map(|(typed, query)| match self.target {
            SearchTarget::Files | SearchTarget::Photos => {
                format!("?file valise:matches {} .", text(typed))
            }
            _ => {
                let has = |phrase: &str| {
                    format!(
                        "EXISTS {{ ?it ?p ?text FILTER bif:contains(?text, {}) }}",
                        text(phrase)
                    )
                };
                format!("FILTER ({})", query.as_filter(&has))
            }
        }));
        let conditions = self.conditions().enumerate();
        lines.extend(
            conditions.map(|(number, (facet, value))| condition(facet, value, number, base)),
        );
        format!("SELECT {columns} {{\n  {}\n}}\n{end}", lines.join("\n  "))
    }
}

fn text(value: &str) -> Literal {
    Literal::new_simple_literal(value)
}

fn condition(facet: Facet, value: &str, number: usize, base: &BaseUrl) -> String {
    let (variable, literal) = (format!("?{}{}", facet.name(), number + 1), text(value));
    match facet {
        Facet::Type if let Some(kind) = FileType::named(value) => {
            let tests = kind
                .patterns
                .iter()
                .map(|pattern| format!("CONTAINS({variable}, {})", text(pattern)));
            format!(
                "?file dc:format {variable} FILTER ({})",
                Vec::from_iter(tests).join(" || ")
            )
        }
        Facet::Type => format!("?file dc:format {literal} ."),
        Facet::Author => {
            format!("?file dc:creator {variable} FILTER (STR({variable}) = {literal})")
        }
        Facet::Camera => {
            format!("?file exif:model {variable} FILTER (STR({variable}) = {literal})")
        }
        Facet::Tag => format!("?file sioc:topic/skos:broader* {} .", base.tag(value)),
        Facet::Year => format!(
            "OPTIONAL {{ ?file exif:dateTimeOriginal {variable} }}\n  \
             OPTIONAL {{ ?file schema:dateCreated {variable} }}\n  \
             OPTIONAL {{ ?file dcterms:modified {variable} }}\n  \
             FILTER (SUBSTR(STR({variable}), 1, 4) = {literal})"
        ),
        Facet::Folder => format!(
            "FILTER STRSTARTS(STR(?file), {})",
            text(&format!("{base}{value}"))
        ),
    }
}
