//! A result as CSV that is safe to open in a spreadsheet: no cell can be a formula.

use std::io::{self, Write};

use oxrdf::vocab::xsd;
use oxrdf::{Term, Variable};
use valise_rdf::terms;

use super::output::Output;

/// The value of the `format` parameter that selects this format.
pub const FORMAT: &str = "spreadsheet";

pub fn open(variables: &[Variable], output: &mut Output) -> io::Result<()> {
    output.set_media_type("text/csv");
    output.add_header("content-disposition", "attachment; filename=\"result.csv\"");
    output.write_all(heading(variables).as_bytes())
}

pub fn heading(variables: &[Variable]) -> String {
    let names = Vec::from_iter(variables.iter().map(Variable::as_str));
    // Without a byte order mark, Excel reads the file as Latin-1.
    format!("\u{feff}{}\r\n", names.join(","))
}

pub fn line(values: &[Option<Term>]) -> String {
    let cells = values
        .iter()
        .map(|value| value.as_ref().map(cell).unwrap_or_default());
    Vec::from_iter(cells).join(",") + "\r\n"
}

fn cell(term: &Term) -> String {
    let text = terms::text(term);
    if let Term::Literal(literal) = term
        && literal.datatype() != xsd::STRING
        && text.parse().is_ok_and(f64::is_finite)
    {
        return text.into_owned();
    }
    valise_rdf::csv::protect(&text)
}
