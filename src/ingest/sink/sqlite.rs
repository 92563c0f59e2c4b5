//! Converts a SQLite database to RDF by the W3C Direct Mapping, with the base `<file>/`.

use std::fs::File;
use std::io;

use oxrdf::vocab::{rdf, xsd};
use oxrdf::{BlankNode, Literal, NamedNode, NamedOrBlankNode, TripleRef};
use oxsdatatypes::{Date, DateTime, Time};
use percent_encoding::percent_encode_byte;
use rusqlite::types::ValueRef;
use rusqlite::{Connection, Row};

use super::error::{self, LoadError};
use super::sqlite_image::MappedDatabase;

type Emit<'a> = &'a mut dyn FnMut(TripleRef<'_>) -> io::Result<()>;

#[derive(Debug, thiserror::Error)]
enum MappingError {
    #[error(transparent)]
    Database(#[from] rusqlite::Error),
    #[error(transparent)]
    Emit(#[from] io::Error),
}

struct Table {
    name: String,
    iri: NamedNode,
    /// Distinguishes this table's blank nodes from those of other tables.
    number: usize,
    /// Each column's name and declared type.
    columns: Vec<(String, String)>,
    /// The columns of the primary key, if there is one.
    key: Vec<String>,
    has_rowid: bool,
    has_own_collation: bool,
}

/// Converts a database, and returns a note about any views and virtual tables that were skipped.
pub(super) fn convert(content: &File, base: &str, emit: Emit<'_>) -> error::Result<Option<String>> {
    let image = MappedDatabase::of(content)?;
    let mapped = image.read(|database| map(database, base, emit));
    mapped.map_err(|error| match error {
        MappingError::Emit(error) => error.into(),
        MappingError::Database(error) => LoadError::new(error).into(),
    })
}

fn map(database: &Connection, base: &str, emit: Emit<'_>) -> Result<Option<String>, MappingError> {
    let (mut tables, mut skipped) = (Vec::new(), Vec::new());
    let mut listing = database.prepare(
        "SELECT name, type, wr FROM pragma_table_list
         WHERE schema = 'main' AND type != 'shadow' AND name NOT GLOB 'sqlite_*' ORDER BY name",
    )?;
    let listed = listing.query_map([], |row| <(String, String, bool)>::try_from(row))?;
    for (number, entry) in listed.enumerate() {
        match entry? {
            (name, kind, _) if kind != "table" => skipped.push(name),
            (name, _, without_rowid) => tables.push(Table {
                iri: NamedNode::new_unchecked(format!("{base}/{}", escaped(&name))),
                number,
                columns: pairs(database, COLUMNS, &name)?,
                key: (pairs(database, KEY, &name)?
                    .into_iter()
                    .map(|column| column.0))
                .collect(),
                has_rowid: !without_rowid,
                has_own_collation: !pairs(database, OWN_COLLATIONS, &name)?.is_empty(),
                name,
            }),
        }
    }
    for table in &tables {
        map_rows(database, table, emit)?;
        map_references(database, table, &tables, emit)?;
    }
    let names = skipped.join(", ");
    Ok((!names.is_empty()).then(|| format!("views and virtual tables were skipped: {names}")))
}

const COLUMNS: &str = "SELECT name, upper(type) FROM pragma_table_xinfo(?1)";
const KEY: &str = "SELECT name, type FROM pragma_table_xinfo(?1) WHERE pk ORDER BY pk";
const OWN_COLLATIONS: &str =
    "SELECT i.name, c.coll FROM pragma_index_list(?1) i, pragma_index_xinfo(i.name) c
    WHERE upper(c.coll) NOT IN ('BINARY', 'NOCASE', 'RTRIM')";

fn pairs(
    database: &Connection,
    sql: &str,
    table: &str,
) -> Result<Vec<(String, String)>, MappingError> {
    let mut statement = database.prepare(sql)?;
    let rows = statement.query_map([table], |row| row.try_into())?;
    Ok(rows.collect::<Result<_, _>>()?)
}

fn map_rows(database: &Connection, table: &Table, emit: Emit<'_>) -> Result<(), MappingError> {
    let names = || table.columns.iter().map(|(name, _)| name.as_str());
    let properties: Vec<_> = names().map(|name| table.property(&escaped(name))).collect();
    let columns: Vec<_> = names().map(quoted).collect();
    let (identity, columns) = (table.identity("t"), columns.join(", "));
    let sql = format!(
        "SELECT {identity}, {columns} FROM {} t",
        quoted(&table.name)
    );
    let mut statement = database.prepare(&sql)?;
    let mut rows = statement.query([])?;
    while let Some(row) = rows.next()? {
        let node = table.node(row, 0)?;
        emit(TripleRef::new(&node, rdf::TYPE, &table.iri))?;
        for (index, (_, declared)) in table.columns.iter().enumerate() {
            if let Some(value) = literal(row.get_ref(table.identity_width() + index)?, declared) {
                emit(TripleRef::new(&node, &properties[index], &value))?;
            }
        }
    }
    Ok(())
}

fn map_references(
    database: &Connection,
    table: &Table,
    tables: &[Table],
    emit: Emit<'_>,
) -> Result<(), MappingError> {
    let mut listing = database.prepare(
        r#"SELECT id, "table", "from", "to" FROM pragma_foreign_key_list(?1) ORDER BY id, seq"#,
    )?;
    let parts = listing.query_map([&table.name], |row| row.try_into())?;
    let parts: Vec<(i64, String, String, Option<String>)> = parts.collect::<Result<_, _>>()?;
    for reference in parts.chunk_by(|one, other| one.0 == other.0) {
        let is_named = |other: &&Table| other.name.eq_ignore_ascii_case(&reference[0].1);
        // SQLite lets a foreign key name a table or column that does not exist. It then refers to
        // no row.
        let Some(target) = tables.iter().find(is_named) else {
            continue;
        };
        let equalities = reference.iter().enumerate().map(|(index, part)| {
            let to = part.3.as_ref().or(target.key.get(index))?;
            let exists = |(name, _): &(String, _)| name.eq_ignore_ascii_case(to);
            let equality = match target.has_own_collation {
                // The index is in an order that only the application knows, so it cannot be searched.
                true => format!("r.{} = t.{} COLLATE BINARY", quoted(to), quoted(&part.2)),
                false => format!("r.{} = t.{}", quoted(to), quoted(&part.2)),
            };
            target.columns.iter().any(exists).then_some(equality)
        });
        let Some(equalities) = equalities.collect::<Option<Vec<_>>>() else {
            continue;
        };
        let from: Vec<_> = reference.iter().map(|part| escaped(&part.2)).collect();
        let property = table.property(&format!("ref-{}", from.join(";")));
        let mut statement = database.prepare(&format!(
            "SELECT {}, {} FROM {} t JOIN {} r ON {}",
            table.identity("t"),
            target.identity("r"),
            quoted(&table.name),
            quoted(&target.name),
            equalities.join(" AND ")
        ))?;
        let mut rows = statement.query([])?;
        while let Some(row) = rows.next()? {
            let object = target.node(row, table.identity_width())?;
            emit(TripleRef::new(&table.node(row, 0)?, &property, &object))?;
        }
    }
    Ok(())
}

impl Table {
    fn property(&self, fragment: &str) -> NamedNode {
        NamedNode::new_unchecked(format!("{}#{fragment}", self.iri.as_str()))
    }

    /// Returns the SQL columns that [`Self::node`] needs: the rowid, then the primary key.
    fn identity(&self, alias: &str) -> String {
        let number = match self.has_rowid {
            true => format!("{alias}._rowid_"),
            false => "0".to_owned(),
        };
        let key = self
            .key
            .iter()
            .map(|column| format!(", {alias}.{}", quoted(column)));
        number + &key.collect::<String>()
    }

    fn identity_width(&self) -> usize {
        1 + self.key.len()
    }

    fn node(&self, row: &Row<'_>, first: usize) -> rusqlite::Result<NamedOrBlankNode> {
        let mut parts = Vec::new();
        for (index, column) in self.key.iter().enumerate() {
            let value = literal(row.get_ref(first + 1 + index)?, "");
            parts
                .push(value.map(|value| format!("{}={}", escaped(column), escaped(value.value()))));
        }
        // SQLite allows nulls in a primary key. Such a row becomes a blank node.
        Ok(match parts.into_iter().collect::<Option<Vec<_>>>() {
            Some(parts) if !parts.is_empty() => {
                let iri = format!("{}/{}", self.iri.as_str(), parts.join(";"));
                NamedNode::new_unchecked(iri).into()
            }
            _ => {
                let label = format!("t{}r{:x}", self.number, row.get::<_, i64>(first)?);
                BlankNode::new_unchecked(label).into()
            }
        })
    }
}

/// Converts a value. SQLite stores booleans as numbers and dates as text, so the declared type
/// identifies those.
fn literal(value: ValueRef<'_>, declared: &str) -> Option<Literal> {
    Some(match value {
        ValueRef::Null => return None,
        ValueRef::Integer(number @ 0..=1) if declared.starts_with("BOOL") => (number == 1).into(),
        ValueRef::Integer(number) => number.into(),
        ValueRef::Real(number) if number.is_finite() => {
            let written = format!("{number:E}");
            let written = match written.contains('.') {
                true => written,
                false => written.replace('E', ".0E"),
            };
            Literal::new_typed_literal(written, xsd::DOUBLE)
        }
        ValueRef::Real(infinite) => infinite.into(),
        ValueRef::Text(bytes) if let Ok(text) = str::from_utf8(bytes) => {
            if let Some(number) = number_literal(text, declared) {
                return Some(number);
            }
            let is_temporal = declared.starts_with("DATE") || declared.starts_with("TIME");
            (is_temporal.then(|| temporal_literal(text)).flatten()).unwrap_or_else(|| text.into())
        }
        ValueRef::Text(bytes) | ValueRef::Blob(bytes) => {
            Literal::new_typed_literal(hex::encode_upper(bytes), xsd::HEX_BINARY)
        }
    })
}

/// Reads the numbers that SQLite can hold only as text: exact decimals, and NaN.
fn number_literal(text: &str, declared: &str) -> Option<Literal> {
    let digits = text.strip_prefix('-').unwrap_or(text).replacen('.', "", 1);
    let datatype = match text {
        "NaN" if declared.starts_with("DOUBLE") => xsd::DOUBLE,
        _ if declared.starts_with("DECIMAL")
            && !digits.is_empty()
            && digits.bytes().all(|byte| byte.is_ascii_digit()) =>
        {
            xsd::DECIMAL
        }
        _ => return None,
    };
    Some(Literal::new_typed_literal(text, datatype))
}

fn temporal_literal(text: &str) -> Option<Literal> {
    let text = text.replacen(' ', "T", 1);
    let datatype = match &text {
        _ if text.parse::<DateTime>().is_ok() => xsd::DATE_TIME,
        _ if text.parse::<Date>().is_ok() => xsd::DATE,
        _ if text.parse::<Time>().is_ok() => xsd::TIME,
        _ => return None,
    };
    Some(Literal::new_typed_literal(text, datatype))
}

fn quoted(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

/// Percent-encodes text, but leaves letters of every script as they are, as the Direct Mapping
/// does.
fn escaped(text: &str) -> String {
    let mut safe = String::new();
    for character in text.chars() {
        if character.is_alphanumeric() || "-._~".contains(character) {
            safe.push(character);
        } else {
            let mut bytes = [0; 4];
            safe.extend(
                character
                    .encode_utf8(&mut bytes)
                    .bytes()
                    .map(percent_encode_byte),
            );
        }
    }
    safe
}
