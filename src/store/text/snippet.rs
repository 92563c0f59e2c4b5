//! Snippets, which show where a text matches a query.

use std::ops::Range;

use super::Query;
use super::tokenizer::{Word, each_word, words};

const BYTES_BEFORE: usize = 70;
const BYTES_AFTER: usize = 170;

/// Pieces of text, each with whether it is a match.
pub type Snippet = Vec<(String, bool)>;

impl Query {
    /// Returns the text around the first match, or `None` if there is no match.
    pub fn snippet(&self, text: &str) -> Option<Snippet> {
        let max_words = self.phrases.iter().map(|phrase| phrase.words.len()).max()?;
        let (mut latest, mut first) = (Vec::new(), None);
        each_word(text, |word| {
            latest.push(word);
            latest.drain(..latest.len().saturating_sub(max_words));
            first = self.match_at_end(&latest);
            first.is_none()
        });
        let first = first?;
        let mut start = text.floor_char_boundary(first.start.saturating_sub(BYTES_BEFORE));
        let mut end = text.ceil_char_boundary(first.end + BYTES_AFTER);
        let is_space = |character: char| character.is_ascii_whitespace();
        if start > 0 {
            start += text[start..first.start]
                .find(is_space)
                .map_or(0, |space| space + 1);
        }
        if end < text.len() {
            end = text[first.end..end]
                .rfind(is_space)
                .map_or(end, |space| first.end + space);
        }
        let dots = |is_cut| if is_cut { "…" } else { "" };
        let (before, after) = (dots(start > 0), dots(end < text.len()));
        Some(self.highlight(&format!("{before}{}{after}", &text[start..end])))
    }

    /// Marks the matches in the whole of a short text.
    pub fn highlight(&self, text: &str) -> Snippet {
        let (words, mut pieces, mut done) = (words(text), Vec::new(), 0);
        for found in (1..=words.len()).filter_map(|end| self.match_at_end(&words[..end])) {
            let start = found.start.max(done);
            pieces.push((text[done..start].to_owned(), false));
            pieces.push((text[start..found.end].to_owned(), true));
            done = found.end;
        }
        pieces.push((text[done..].to_owned(), false));
        pieces
    }

    /// Returns the byte range of a phrase that matches the end of `words`.
    fn match_at_end(&self, words: &[Word]) -> Option<Range<usize>> {
        self.phrases.iter().find_map(|phrase| {
            let last = &words[words.len().checked_sub(phrase.words.len())?..];
            phrase
                .matches_exactly(last)
                .then(|| last[0].range.start..last[last.len() - 1].range.end)
        })
    }
}
