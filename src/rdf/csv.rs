//! Text in CSV cells that a spreadsheet will open.

const FORMULA_STARTS: &str = "=+-@＝＋－＠";

/// Quotes a cell, and puts an apostrophe wherever a spreadsheet could see the start of a formula.
pub fn protect(text: &str) -> String {
    let digits = text.strip_prefix('-').unwrap_or(text);
    // A negative number starts like a formula, but can only be itself.
    if digits.starts_with(|c: char| c.is_ascii_digit())
        && digits
            .bytes()
            .all(|byte| byte.is_ascii_digit() || byte == b'.')
        && text.starts_with('-')
    {
        return text.to_owned();
    }
    let (mut cell, mut may_start_cell) = (String::from('"'), true);
    for character in text.chars() {
        if may_start_cell && FORMULA_STARTS.contains(character) {
            cell.push('\'');
        }
        may_start_cell = may_start_after(character, may_start_cell);
        cell.extend((character == '"').then_some('"'));
        cell.push(character);
    }
    cell + "\""
}

/// Removes the apostrophes that [`protect`] adds from the text of a cell.
pub fn unprotect(cell: &str) -> String {
    let (mut text, mut may_start_cell, mut characters) =
        (String::new(), true, cell.chars().peekable());
    while let Some(character) = characters.next() {
        let is_added = may_start_cell
            && character == '\''
            && characters
                .peek()
                .is_some_and(|next| FORMULA_STARTS.contains(*next));
        text.extend((!is_added).then_some(character));
        may_start_cell = may_start_after(character, may_start_cell);
    }
    text
}

/// In locales with another list separator, the quotes do not keep a cell together.
fn may_start_after(character: char, may_start_before: bool) -> bool {
    ";\t\r\n".contains(character)
        || (may_start_before && (character.is_whitespace() || character == '"'))
}
