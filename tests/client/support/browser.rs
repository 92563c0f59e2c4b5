//! A client that acts as a browser, and reads pages.

use scraper::{ElementRef, Html, Selector};

use super::{Client, Response, TestServer, form};

impl TestServer {
    pub fn anonymous_browser(&self) -> Client {
        (self.anonymous()).with("Accept", "text/html,application/xhtml+xml,*/*;q=0.8")
    }

    /// Returns a browser that has signed in through the form.
    #[track_caller]
    pub fn browser(&self, name: &str) -> Client {
        let fields = [("name", name), ("password", name)];
        let response = self
            .anonymous_browser()
            .submit("/sign-in", &fields)
            .assert_status(303);
        let cookie = response
            .header("set-cookie")
            .unwrap()
            .split(';')
            .next()
            .unwrap();
        self.anonymous_browser()
            .in_home_of(name)
            .with("Cookie", cookie)
    }
}

impl Client {
    pub fn submit(&self, path: &str, fields: &[(&str, &str)]) -> Response {
        self.send("POST", path, form(fields))
    }

    /// Submits a form that must succeed, and returns what the next page says of it.
    #[track_caller]
    pub fn notice_after(&self, path: &str, fields: &[(&str, &str)]) -> String {
        let response = self.submit(path, fields).assert_status(303);
        self.page(response.header("location").unwrap())
            .select_text(".toast")
            .concat()
    }

    /// Gets a page once every earlier write is indexed, waiting long enough for a busy machine.
    #[track_caller]
    pub fn page(&self, path: &str) -> Response {
        self.with("Prefer", "wait=60").get(path).assert_status(200)
    }
}

impl Response {
    /// Returns the text of each element that matches a CSS selector, with whitespace collapsed.
    pub fn select_text(&self, selector: &str) -> Vec<String> {
        self.select_map(selector, |element| {
            let text = String::from_iter(element.text());
            Vec::from_iter(text.split_whitespace()).join(" ")
        })
    }

    pub fn attributes(&self, selector: &str, name: &str) -> Vec<String> {
        self.select_map(selector, |element| element.attr(name).unwrap().to_owned())
    }

    pub fn select_map(
        &self,
        selector: &str,
        read: impl Fn(ElementRef<'_>) -> String,
    ) -> Vec<String> {
        let page = Html::parse_document(&self.text());
        page.select(&Selector::parse(selector).unwrap())
            .map(read)
            .collect()
    }
}
