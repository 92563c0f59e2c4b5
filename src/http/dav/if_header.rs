//! WebDAV's `If` header (RFC 4918, section 10.4).

/// A list holds if all its conditions do, and the header holds if any of its lists does.
pub struct ConditionList<'a> {
    /// The URL that the list applies to, or `None` for the request's own.
    pub resource: Option<&'a str>,
    pub conditions: Vec<Condition<'a>>,
}

pub struct Condition<'a> {
    pub negated: bool,
    pub state: ConditionState<'a>,
}

pub enum ConditionState<'a> {
    LockToken(&'a str),
    /// An entity tag, including its quotes.
    Etag(&'a str),
}

/// Parses the header, or returns `None` if it is malformed.
pub fn parse(header: &str) -> Option<Vec<ConditionList<'_>>> {
    let (mut lists, mut resource) = (Vec::new(), None);
    let mut rest = header.trim_start();
    while !rest.is_empty() {
        if let Some(url) = enclosed(&mut rest, '<', '>') {
            resource = Some(url);
        }
        rest = rest.strip_prefix('(')?.trim_start();
        let mut conditions = vec![condition(&mut rest)?];
        while !rest.starts_with(')') {
            conditions.push(condition(&mut rest)?);
        }
        // Lines of a repeated header may have been joined with commas.
        rest = rest[1..].trim_start_matches([' ', '\t', ',']);
        lists.push(ConditionList {
            resource,
            conditions,
        });
    }
    Some(lists)
}

fn condition<'a>(rest: &mut &'a str) -> Option<Condition<'a>> {
    let negated = rest
        .get(..3)
        .is_some_and(|word| word.eq_ignore_ascii_case("not"));
    if negated {
        *rest = rest[3..].trim_start();
    }
    let token = enclosed(rest, '<', '>').map(ConditionState::LockToken);
    let state = token.or_else(|| enclosed(rest, '[', ']').map(ConditionState::Etag))?;
    Some(Condition { negated, state })
}

fn enclosed<'a>(rest: &mut &'a str, open: char, close: char) -> Option<&'a str> {
    let (inside, after) = rest.strip_prefix(open)?.split_once(close)?;
    *rest = after.trim_start();
    Some(inside.trim())
}
