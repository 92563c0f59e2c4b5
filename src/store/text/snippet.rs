//! Snippets, which show where a text matches a query.

use std::cell::OnceCell;
use std::ops::Range;

use super::Query;
use super::phrase::Text;

/// The bytes before and after a match, which several excerpts share.
const BYTES_BEFORE: usize = 70;
const BYTES_AFTER: usize = 170;
const MAX_EXCERPTS: usize = 3;
/// A text is searched in blocks, which overlap so that no phrase falls between two.
const BLOCK_BYTES: usize = 4 << 10;
const OVERLAP_BYTES: usize = 200;
/// Once a match is found, others are looked for in only so many more blocks.
const MORE_BLOCKS: usize = 32;

/// Pieces of text, each with whether it is a match.
pub type Snippet = Vec<(String, bool)>;

impl Query {
    /// Returns the text around the first match of each phrase, or `None` if there is no match.
    pub fn snippet(&self, text: &str) -> Option<Snippet> {
        let languages = OnceCell::new();
        let mut matches = self.first_matches(text, &languages);
        matches.sort_by_key(|found| found.start);
        matches.dedup_by(|later, earlier| {
            let is_near = later.start < earlier.end + BYTES_BEFORE;
            earlier.end = if is_near {
                earlier.end.max(later.end)
            } else {
                earlier.end
            };
            is_near
        });
        matches.truncate(MAX_EXCERPTS);
        let (mut excerpts, mut done) = (String::new(), 0);
        for (number, found) in matches.iter().enumerate() {
            let start = text
                .floor_char_boundary(found.start.saturating_sub(BYTES_BEFORE / matches.len()))
                .max(done);
            let next = matches
                .get(number + 1)
                .map_or(text.len(), |next| next.start);
            let end = text
                .ceil_char_boundary(found.end + BYTES_AFTER / matches.len())
                .min(next);
            let is_space = |character: char| character.is_ascii_whitespace();
            let start = text[start..found.start]
                .find(is_space)
                .filter(|_| start > done)
                .map_or(start, |space| start + space + 1);
            let end = text[found.end..end]
                .rfind(is_space)
                .filter(|_| end < text.len())
                .map_or(end, |space| found.end + space);
            excerpts.push_str(match done {
                _ if start == done => "",
                0 => "…",
                _ => " … ",
            });
            excerpts.push_str(&text[start..end]);
            done = end;
        }
        excerpts.push_str(if done < text.len() { "…" } else { "" });
        (done > 0).then(|| self.mark(&excerpts, &Text::new(&excerpts, text, &languages)))
    }

    /// Marks the matches in the whole of a short text.
    pub fn highlight(&self, text: &str) -> Snippet {
        self.mark(text, &Text::new(text, text, &OnceCell::new()))
    }

    fn mark(&self, text: &str, words: &Text<'_>) -> Snippet {
        let mut matches = Vec::from_iter(self.phrases.iter().flat_map(|phrase| phrase.find(words)));
        matches.sort_by_key(|found| found.start);
        let (mut pieces, mut done) = (Vec::new(), 0);
        for found in matches {
            if found.end > done {
                let start = found.start.max(done);
                pieces.push((text[done..start].to_owned(), false));
                pieces.push((text[start..found.end].to_owned(), true));
                done = found.end;
            }
        }
        pieces.push((text[done..].to_owned(), false));
        pieces
    }

    fn first_matches(
        &self,
        text: &str,
        languages: &OnceCell<Vec<super::variants::Language>>,
    ) -> Vec<Range<usize>> {
        let (mut wanted, mut matches) = (Vec::from_iter(&self.phrases), Vec::new());
        let (mut start, mut blocks_left) = (0, MORE_BLOCKS);
        // A block is cut at white space, if there is any near.
        let cut = |at: usize| {
            let at = text.floor_char_boundary(at);
            at + text[at..]
                .bytes()
                .take(OVERLAP_BYTES)
                .position(|byte| byte.is_ascii_whitespace())
                .unwrap_or(0)
        };
        while start < text.len() && !wanted.is_empty() && blocks_left > 0 {
            let block = &text[start..cut(start + BLOCK_BYTES + 2 * OVERLAP_BYTES)];
            if wanted.iter().any(|phrase| phrase.may_be_in(block)) {
                let words = Text::new(block, text, languages);
                wanted.retain(|phrase| {
                    let found = phrase
                        .find(&words)
                        .next()
                        .map(|found| start + found.start..start + found.end);
                    matches.extend(found.clone());
                    found.is_none()
                });
                blocks_left -= usize::from(!matches.is_empty());
            }
            start = cut(start + BLOCK_BYTES);
        }
        matches
    }
}
