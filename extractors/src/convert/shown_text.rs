//! Finds the numbers that a workbook shows as codes, with leading zeros.

use std::collections::HashMap;
use std::io::Read;

use ::xml::attribute::OwnedAttribute;
use ::xml::reader::{EventReader, XmlEvent};

/// A cell's row and column, counted from 0.
pub(super) type Position = (u32, u32);

/// What `calamine` does not report of an OpenDocument sheet.
#[derive(Default)]
pub(super) struct SheetDetails {
    /// For each column with codes, their number of digits.
    pub code_lengths: HashMap<u32, usize>,
    pub formulas_without_result: Vec<Position>,
}

/// Returns the mask of an Excel number format that pads with zeros, such as `00000` or `000\-00`.
pub(super) fn code_mask(format: &str) -> Option<String> {
    let positive = format.split(';').next()?;
    let mask = positive.rsplit(']').next()?.replace(['\\', '"'], "");
    (mask.matches('0').count() > 1 && mask.chars().all(|c| "0- ()".contains(c))).then_some(mask)
}

/// Writes a number's digits over the zeros of a mask, from the right.
pub(super) fn fill(mask: &str, number: u64) -> String {
    let mut digits = number.to_string();
    let filled = mask.chars().rev().map(|c| {
        if c == '0' {
            digits.pop().unwrap_or(c)
        } else {
            c
        }
    });
    let filled = Vec::from_iter(filled);
    digits.extend(filled.into_iter().rev());
    digits
}

/// Reads the `content.xml` of a workbook, and returns the details of each sheet by its name.
pub(super) fn open_document_details(
    content: impl Read,
) -> ::xml::reader::Result<HashMap<String, SheetDetails>> {
    let (mut sheets, mut sheet) = (Vec::<(String, SheetDetails)>::new(), None);
    let (mut row, mut column, mut rows, mut cell, mut text) =
        (0_u32, 0_u32, 0, Vec::new(), String::new());
    for event in EventReader::new(content) {
        match event? {
            XmlEvent::StartElement {
                name, attributes, ..
            } => match name.local_name.as_str() {
                "table" => {
                    sheets.push((
                        attribute(&attributes, "name")
                            .unwrap_or_default()
                            .to_owned(),
                        SheetDetails::default(),
                    ));
                    (sheet, row) = (Some(sheets.len() - 1), 0);
                }
                "table-row" => (column, rows) = (0, repeats(&attributes, "number-rows-repeated")),
                "table-cell" | "covered-table-cell" => (cell, text) = (attributes, String::new()),
                // The last paragraph is the cell's own, and any before it belong to a comment.
                "p" => text.clear(),
                _ => {}
            },
            XmlEvent::Characters(more) => text += &more,
            XmlEvent::EndElement { name } => match (name.local_name.as_str(), sheet) {
                ("table-row", _) => row = row.saturating_add(rows),
                ("table-cell" | "covered-table-cell", Some(sheet)) => {
                    let (details, kind) = (&mut sheets[sheet].1, attribute(&cell, "value-type"));
                    if kind == Some("float")
                        && text.len() > 1
                        && text.starts_with('0')
                        && text.bytes().all(|byte| byte.is_ascii_digit())
                    {
                        details.code_lengths.insert(column, text.len());
                    } else if kind.is_none()
                        && text.is_empty()
                        && attribute(&cell, "formula").is_some()
                    {
                        details.formulas_without_result.push((row, column));
                    }
                    column = column.saturating_add(repeats(&cell, "number-columns-repeated"));
                }
                _ => {}
            },
            _ => {}
        }
    }
    Ok(sheets.into_iter().collect())
}

fn attribute<'a>(attributes: &'a [OwnedAttribute], name: &str) -> Option<&'a str> {
    Some(
        &attributes
            .iter()
            .find(|attribute| attribute.name.local_name == name)?
            .value,
    )
}

fn repeats(attributes: &[OwnedAttribute], name: &str) -> u32 {
    attribute(attributes, name)
        .and_then(|count| count.parse().ok())
        .unwrap_or(1)
}
