//! Parses WebDAV's XML responses.

use roxmltree::{Document, Node};

use super::Response;

impl Response {
    /// Returns the text of each element of this name in the `DAV:` namespace.
    pub fn dav_texts(&self, name: &str) -> Vec<String> {
        let text = self.text();
        let document = Document::parse(&text).unwrap_or_else(|error| panic!("{error}: {text}"));
        document
            .descendants()
            .filter(|node| node.has_tag_name(("DAV:", name)))
            .map(text_of)
            .collect()
    }

    #[track_caller]
    pub fn hrefs(&self) -> Vec<String> {
        assert_eq!(self.status, 207, "{}", self.text());
        self.dav_texts("href")
    }

    /// Returns the status and text of the first property with this local name.
    #[track_caller]
    pub fn property(&self, name: &str) -> (u16, String) {
        self.properties(name)
            .into_iter()
            .next()
            .unwrap_or_else(|| panic!("no {name} in {}", self.text()))
    }

    #[track_caller]
    pub fn properties(&self, name: &str) -> Vec<(u16, String)> {
        assert_eq!(self.status, 207, "{}", self.text());
        let text = self.text();
        let document = Document::parse(&text).unwrap();
        let named = document
            .descendants()
            .filter(|node| node.tag_name().name() == name);
        let read = |property: Node<'_, '_>| {
            let propstat = property
                .parent()
                .filter(|parent| parent.has_tag_name(("DAV:", "prop")))?
                .parent()?;
            let status = propstat
                .children()
                .find(|node| node.has_tag_name(("DAV:", "status")))?;
            Some((
                text_of(status).split(' ').nth(1)?.parse().ok()?,
                text_of(property),
            ))
        };
        named.filter_map(read).collect()
    }
}

fn text_of(element: Node<'_, '_>) -> String {
    element
        .descendants()
        .filter(Node::is_text)
        .filter_map(|node| node.text())
        .collect()
}
