//! Copies one snapshot of a PostgreSQL database into an SQLite file, with its keys.

use std::path::Path;

use anyhow::{Context, anyhow, ensure};
use postgres::Transaction;
use postgres::fallible_iterator::FallibleIterator;
use rusqlite::types::Value;
use valise_drive::PostgresUrl;
use valise_drive::sql::error_message;

/// Values are read as text, so these settings fix their spelling.
const SETUP: &str = "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ READ ONLY;
    SET LOCAL DateStyle = ISO; SET LOCAL TimeZone = UTC; SET LOCAL IntervalStyle = iso_8601;
    SET LOCAL extra_float_digits = 3; SET LOCAL bytea_output = hex; SET LOCAL lock_timeout = '60s'";
const RELATIONS: &str = "SELECT c.oid, n.nspname::text, c.relname::text, c.relkind IN ('r', 'p') AND NOT c.relispartition, c.relkind = 'r'
    FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
    WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f') AND n.nspname !~ '^pg_' AND n.nspname <> 'information_schema' ORDER BY 2, 3";
const COLUMNS: &str = "SELECT a.attname::text, COALESCE(base.typname, t.typname)::text
    FROM pg_attribute a JOIN pg_type t ON t.oid = a.atttypid LEFT JOIN pg_type base ON base.oid = t.typbasetype
    WHERE a.attrelid = $1 AND a.attnum > 0 AND NOT a.attisdropped ORDER BY a.attnum";
/// Each primary or foreign key: the table that it refers to or 0, its columns, and those referred to.
const KEYS: &str = "SELECT confrelid,
        ARRAY(SELECT attname::text FROM unnest(conkey) WITH ORDINALITY k (number, place)
              JOIN pg_attribute ON attrelid = conrelid AND attnum = number ORDER BY place),
        ARRAY(SELECT attname::text FROM unnest(confkey) WITH ORDINALITY k (number, place)
              JOIN pg_attribute ON attrelid = confrelid AND attnum = number ORDER BY place)
    FROM pg_constraint WHERE conrelid = $1 AND contype IN ('p', 'f') ORDER BY confrelid, conname";

pub struct Counts {
    pub tables: u64,
    pub rows: u64,
}

struct Relation {
    oid: u32,
    /// Its name in the copy, which includes its schema unless that is `public`.
    name: String,
    qualified_name: String,
    /// Whether it is copied by default. Views and partitions repeat the rows of tables.
    is_table: bool,
    /// The `FROM` item that reads its own rows.
    from: String,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Boolean,
    Integer,
    Double,
    Decimal,
    Date,
    Time,
    Bytes,
    Text,
}

/// Copies the named tables and views, or with none named, all tables. `destination` must be empty.
pub fn copy(url: &PostgresUrl, wanted: &[String], destination: &Path) -> anyhow::Result<Counts> {
    let copied = url
        .connect()
        .map_err(Into::into)
        .and_then(|mut client| copy_from(&mut client.transaction()?, wanted, destination));
    copied.map_err(|error| match error.downcast_ref() {
        Some(error) => anyhow!(error_message(error)),
        None => error,
    })
}

fn copy_from(
    database: &mut Transaction<'_>,
    wanted: &[String],
    destination: &Path,
) -> anyhow::Result<Counts> {
    database.batch_execute(SETUP)?;
    let relation = |row: postgres::Row| {
        let (schema, name): (&str, &str) = (row.get(1), row.get(2));
        let qualified_name = format!("{schema}.{name}");
        Relation {
            oid: row.get(0),
            name: if schema == "public" {
                name.to_owned()
            } else {
                qualified_name.clone()
            },
            qualified_name,
            is_table: row.get(3),
            from: format!(
                "{} {}.{}",
                if row.get(4) { "ONLY" } else { "" },
                quoted(schema),
                quoted(name)
            ),
        }
    };
    let mut relations = Vec::from_iter(database.query(RELATIONS, &[])?.into_iter().map(relation));
    let is_called = |relation: &Relation, name: &String| {
        [&relation.name, &relation.qualified_name].contains(&name)
    };
    for name in wanted {
        ensure!(
            relations.iter().any(|relation| is_called(relation, name)),
            "it has no table {name}"
        );
    }
    relations.retain(|relation| {
        if wanted.is_empty() {
            relation.is_table
        } else {
            wanted.iter().any(|name| is_called(relation, name))
        }
    });
    ensure!(!relations.is_empty(), "it has no tables");
    let copy = rusqlite::Connection::open(destination)?;
    copy.execute_batch(
        "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; PRAGMA foreign_keys = OFF; BEGIN",
    )?;
    let mut counts = Counts {
        tables: relations.len() as u64,
        rows: 0,
    };
    for relation in &relations {
        counts.rows += copy_table(database, &copy, relation, &relations)?;
    }
    copy.execute_batch("COMMIT")?;
    Ok(counts)
}

fn copy_table(
    database: &mut Transaction<'_>,
    copy: &rusqlite::Connection,
    table: &Relation,
    all: &[Relation],
) -> anyhow::Result<u64> {
    let columns = database.query(COLUMNS, &[&table.oid])?;
    let columns = Vec::from_iter(
        columns
            .iter()
            .map(|row| (quoted(row.get(0)), Kind::of(row.get(1)))),
    );
    if columns.is_empty() {
        return Ok(0);
    }
    let mut definitions = Vec::from_iter(
        columns
            .iter()
            .map(|(name, kind)| format!("{name} {}", kind.declared_type())),
    );
    let mut order = String::new();
    for key in database.query(KEYS, &[&table.oid])? {
        let [own, other] = [1, 2]
            .map(|column| Vec::from_iter(key.get::<_, Vec<&str>>(column).into_iter().map(quoted)));
        if other.is_empty() {
            definitions.push(format!("PRIMARY KEY ({})", own.join(", ")));
            // The same rows then give the same bytes, and so no new version.
            order = format!("ORDER BY t.{}", own.join(", t."));
        } else if let Some(target) = all
            .iter()
            .find(|relation| relation.oid == key.get::<_, u32>(0))
        {
            definitions.push(format!(
                "FOREIGN KEY ({}) REFERENCES {} ({})",
                own.join(", "),
                quoted(&target.name),
                other.join(", ")
            ));
        }
    }
    let name = quoted(&table.name);
    copy.execute_batch(&format!("CREATE TABLE {name} ({})", definitions.join(", ")))
        .with_context(|| format!("the table {name} cannot be copied"))?;
    let mut insert = copy.prepare(&format!(
        "INSERT INTO {name} VALUES ({})",
        vec!["?"; columns.len()].join(", ")
    ))?;
    let selected =
        Vec::from_iter(columns.iter().map(|(name, _)| format!("t.{name}::text"))).join(", ");
    let (mut rows, mut count) = (
        database.query_raw(
            &format!("SELECT {selected} FROM {} t {order}", table.from),
            [0; 0],
        )?,
        0,
    );
    while let Some(row) = rows.next()? {
        let values = columns.iter().enumerate().map(|(index, (_, kind))| {
            row.get::<_, Option<&str>>(index)
                .map(|text| kind.value(text))
        });
        count += insert.execute(rusqlite::params_from_iter(values))? as u64;
    }
    Ok(count)
}

impl Kind {
    fn of(type_name: &str) -> Self {
        match type_name {
            "bool" => Self::Boolean,
            "int2" | "int4" | "int8" => Self::Integer,
            "float4" | "float8" => Self::Double,
            "numeric" => Self::Decimal,
            "date" => Self::Date,
            "timestamp" | "timestamptz" | "time" | "timetz" => Self::Time,
            "bytea" => Self::Bytes,
            _ => Self::Text,
        }
    }

    /// SQLite leaves the values of a type with `TEXT` in its name as they are.
    fn declared_type(self) -> &'static str {
        match self {
            Self::Boolean => "BOOLEAN",
            Self::Integer => "INTEGER",
            Self::Double => "DOUBLE",
            Self::Decimal => "DECIMAL TEXT",
            Self::Date => "DATE TEXT",
            Self::Time => "TIME TEXT",
            Self::Bytes => "BLOB",
            Self::Text => "TEXT",
        }
    }

    fn value(self, text: &str) -> Value {
        let converted = match self {
            Self::Boolean => Some(Value::Integer((text == "true").into())),
            Self::Integer => text.parse().ok().map(Value::Integer),
            Self::Double => text
                .parse()
                .ok()
                .filter(|number: &f64| !number.is_nan())
                .map(Value::Real),
            Self::Bytes => text
                .strip_prefix("\\x")
                .and_then(|digits| hex::decode(digits).ok())
                .map(Value::Blob),
            // PostgreSQL leaves out the minutes of a zone.
            Self::Time if matches!(text.as_bytes(), [.., b'+' | b'-', _, _]) => {
                Some(Value::Text(format!("{text}:00")))
            }
            _ => None,
        };
        converted.unwrap_or_else(|| Value::Text(text.to_owned()))
    }
}

fn quoted(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}
