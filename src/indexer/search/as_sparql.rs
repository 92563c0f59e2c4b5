//! Translates a search into a SPARQL query. User input appears only in literals.

use oxrdf::Literal;
use valise_ingest::address::BaseUrl;

use super::{Facet, FileType, Search, SearchTarget};

impl Search {
    /// `period` has the start and the end of an agenda.
    pub fn as_sparql(&self, base: &BaseUrl, period: [&str; 2]) -> String {
        let (columns, mut lines, end) = match self.target {
            SearchTarget::Files | SearchTarget::Photos => (
                "DISTINCT ?file ?name",
                vec!["?file a sioc:Item ; rdfs:label ?name .".to_owned()],
                "ORDER BY ?name",
            ),
            SearchTarget::Events => (
                "?it ?start ?end ?summary ?location ?file",
                vec![
                    format!("(?it ?start ?end) valise:occursBetween ({} {}) .", text(period[0]), text(period[1])),
                    "?file dcterms:hasPart ?it .".to_owned(),
                    "OPTIONAL { ?it ical:summary ?summary }".to_owned(),
                    "OPTIONAL { ?it ical:location ?location }".to_owned(),
                ],
                "ORDER BY xsd:dateTime(?start) ?it",
            ),
            SearchTarget::Contacts => (
                "?it ?name ?email ?phone ?file",
                vec![
                    "?file dcterms:hasPart ?it .".to_owned(),
                    "?it a ?class FILTER (?class IN (vcard:Individual, vcard:Organization, vcard:Group))".to_owned(),
                    "OPTIONAL { ?it vcard:fn ?name }".to_owned(),
                    "OPTIONAL { ?it vcard:hasEmail ?email }".to_owned(),
                    "OPTIONAL { ?it vcard:hasTelephone/rdf:value ?phone }".to_owned(),
                ],
                "ORDER BY LCASE(?name) ?it",
            ),
        };
        lines.extend(self.words.as_ref().map(|(typed, query)| match self.target {
            SearchTarget::Files | SearchTarget::Photos => {
                format!("?file valise:matches {} .", text(typed))
            }
            _ => {
                let has = |phrase: &str| {
                    format!(
                        "EXISTS {{ ?it (!rdf:type)?/!rdf:type ?text FILTER bif:contains(STR(?text), {}) }}",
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
        Facet::Tag => format!(
            "?file sioc:topic/skos:broader* {variable} FILTER (LCASE(STR({variable})) = {})",
            text(&base.tag(value).as_str().to_lowercase())
        ),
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
