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
    let names = Vec::from_iter(variables.iter().map(Variable::as_str));
    // Without a byte order mark, Excel reads the file as Latin-1.
    write!(output, "\u{feff}{}\r\n", names.join(","))
}

pub fn write_row(values: &[Option<Term>], output: &mut Output) -> io::Result<()> {
    let cells = values
        .iter()
        .map(|value| value.as_ref().map(cell).unwrap_or_default());
    write!(output, "{}\r\n", Vec::from_iter(cells).join(","))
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
