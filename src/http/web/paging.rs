//! Pagination for long lists.

use crate::exchange::Form;

/// Which part of a long list a page shows.
pub struct Pagination {
    fields: Form,
    /// The page number, starting at 1.
    pub number: usize,
    pub length: usize,
    pub has_more: bool,
}

impl Pagination {
    pub fn of(fields: &Form, length: usize) -> Self {
        Self {
            number: fields
                .get("page")
                .parse::<u32>()
                .map_or(1, |number| number.max(1) as usize),
            fields: fields.clone().without("done").without("seal"),
            length,
            has_more: false,
        }
    }

    /// Steps back to the last page, if a deletion has left this one empty.
    pub fn at_most(self, total: usize) -> Self {
        Self {
            number: self.number.min(total.div_ceil(self.length).max(1)),
            ..self
        }
    }

    pub fn skipped(&self) -> usize {
        (self.number - 1) * self.length
    }

    pub fn of_total(self, total: usize) -> Self {
        let has_more = self.skipped() + self.length < total;
        Self { has_more, ..self }
    }

    pub fn previous(&self) -> Option<String> {
        (self.number > 1).then(|| self.link(self.number - 1))
    }

    pub fn next(&self) -> Option<String> {
        self.has_more.then(|| self.link(self.number + 1))
    }

    fn link(&self, number: usize) -> String {
        self.fields.clone().set("page", &number.to_string()).query()
    }
}
