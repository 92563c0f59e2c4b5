//! Builds the agenda and the contact list from the rows of their searches.

use jiff::civil::Date;
use oxrdf::Term;
use valise_rdf::terms;

use super::links::{Link, Links};
use crate::sparql::Table;

pub struct Day {
    pub date: String,
    pub is_past: bool,
    pub events: Vec<Event>,
}

pub struct Event {
    /// The time as the file gives it, with its UTC offset.
    pub time: String,
    pub summary: Link,
    pub location: String,
    /// How often the event repeats.
    pub rule: String,
    pub file: Link,
}

pub struct Contact {
    pub name: Link,
    pub organization: String,
    pub email: Link,
    pub phone: String,
    pub file: Link,
}

struct Row<'a>(&'a Table, &'a [Option<Term>]);

impl Row<'_> {
    fn term(&self, column: &str) -> Option<&Term> {
        self.1[self.0.columns.iter().position(|name| name == column)?].as_ref()
    }

    fn text(&self, column: &str) -> String {
        self.term(column)
            .map(terms::text)
            .unwrap_or_default()
            .into_owned()
    }

    fn link(&self, column: &str, links: &Links) -> Link {
        self.term(column)
            .map(|term| links.term(term))
            .unwrap_or_default()
    }

    /// Returns a link to the event or contact itself, with the text of `column`.
    fn named_by(&self, column: &str, links: &Links) -> Link {
        let text = Some(self.text(column)).filter(|text| !text.is_empty());
        Link::new(
            text.unwrap_or("(untitled)".into()),
            self.link("it", links).href,
        )
    }
}

pub fn agenda(table: &Table, links: &Links) -> Vec<Day> {
    let (mut days, today) = (
        Vec::<Day>::new(),
        jiff::Timestamp::now().strftime("%F").to_string(),
    );
    for row in table.rows.iter().map(|row| Row(table, row)) {
        let start = row.text("start");
        let (day, time) = start.split_once('T').unwrap_or((&start, ""));
        let date = day.parse::<Date>().map_or(day.to_owned(), |date| {
            date.strftime("%A, %-d %B %Y").to_string()
        });
        let offset = time.find(['Z', '+', '-']).map_or(String::new(), |start| {
            format!(" UTC{}", time[start..].trim_matches('Z'))
        });
        let event = Event {
            time: time
                .get(..5)
                .map_or("All day".to_owned(), |clock| format!("{clock}{offset}")),
            summary: row.named_by("summary", links),
            location: row.text("location"),
            rule: row.text("rule").to_lowercase(),
            file: row.link("file", links),
        };
        match days.last_mut().filter(|day| day.date == date) {
            Some(day) => day.events.push(event),
            None => days.push(Day {
                date,
                is_past: *day < *today,
                events: vec![event],
            }),
        }
    }
    days
}

pub fn contacts(table: &Table, links: &Links) -> Vec<Contact> {
    let contact = |row: Row<'_>| {
        let email = row.text("email");
        Contact {
            name: row.named_by("name", links),
            organization: row.text("organization"),
            email: email
                .strip_prefix("mailto:")
                .map(|address| Link::new(address, &email))
                .unwrap_or_default(),
            phone: row.text("phone"),
            file: row.link("file", links),
        }
    };
    table
        .rows
        .iter()
        .map(|row| contact(Row(table, row)))
        .collect()
}
