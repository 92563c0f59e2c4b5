//! Writes a result as a plain HTML page.

use std::io::{self, Write};

use oxrdf::{Term, Variable};
use quick_xml::escape::escape;
use valise_ingest::address;

use super::output::Output;

pub fn write_boolean(value: bool, output: &mut Output) -> io::Result<()> {
    open_page(output)?;
    writeln!(output, "<p>{value}</p>")
}

pub fn open_table(variables: &[Variable], output: &mut Output) -> io::Result<()> {
    open_page(output)?;
    write!(output, "<table class=\"sparql\" border=\"1\">\n<tr>")?;
    for variable in variables {
        write!(output, "<th>{}</th>", escape(variable.as_str()))?;
    }
    writeln!(output, "</tr>")
}

pub fn write_row(values: &[Option<Term>], output: &mut Output) -> io::Result<()> {
    write!(output, "<tr>")?;
    for value in values {
        let cell = match value {
            // Only web URLs become links, because another scheme could be `javascript:`.
            Some(Term::NamedNode(iri)) if address::split_url(iri.as_str()).is_some() => {
                format!("<a href=\"{0}\">{0}</a>", escape(iri.as_str())).into()
            }
            Some(Term::NamedNode(iri)) => escape(iri.as_str()),
            Some(Term::Literal(literal)) => escape(literal.value()),
            Some(other) => escape(other.to_string()),
            None => "".into(),
        };
        write!(output, "<td>{cell}</td>")?;
    }
    writeln!(output, "</tr>")
}

pub fn close_table(output: &mut Output) -> io::Result<()> {
    writeln!(output, "</table>")
}

fn open_page(output: &mut Output) -> io::Result<()> {
    output.add_header("content-security-policy", "default-src 'none'");
    writeln!(output, "<!DOCTYPE html>\n<title>SPARQL result</title>")
}
