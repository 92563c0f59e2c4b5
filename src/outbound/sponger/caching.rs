//! HTTP caching for fetched copies: freshness lifetimes and conditional requests.

use std::time::SystemTime;

use http::header::{
    AGE, CACHE_CONTROL, DATE, ETAG, EXPIRES, IF_MODIFIED_SINCE, IF_NONE_MATCH, LAST_MODIFIED,
    PRAGMA, VARY,
};
use http::{HeaderMap, HeaderName, Request, Response};
use http_cache_semantics::{CacheOptions, CachePolicy};
use valise_ingest::sink::FetchRecord;

/// These headers are stored with the copy, and stay valid until a response replaces them.
const STORED_HEADERS: [HeaderName; 6] = [CACHE_CONTROL, ETAG, EXPIRES, LAST_MODIFIED, PRAGMA, VARY];

/// Updates a record's stored headers and expiry from a new response, which may be a 304.
pub fn renew(record: &mut FetchRecord, received: &HeaderMap) {
    let mut response = Response::new(());
    let headers = response.headers_mut();
    *headers = stored(record);
    for name in STORED_HEADERS.iter().chain([&DATE, &AGE]) {
        if received.contains_key(name) {
            headers.remove(name);
            headers.extend(
                received
                    .get_all(name)
                    .iter()
                    .map(|value| (name.clone(), value.clone())),
            );
        }
    }
    let lasting = headers
        .iter()
        .filter(|(name, _)| STORED_HEADERS.contains(*name));
    record.headers = lasting
        .filter_map(|(name, value)| Some((name.to_string(), value.to_str().ok()?.to_owned())))
        .collect();
    // The cache is private, since each user has their own copies.
    let options = CacheOptions {
        shared: false,
        ..CacheOptions::default()
    };
    let now = SystemTime::now();
    let ttl =
        CachePolicy::new_options(&Request::new(()), &response, now, options).time_to_live(now);
    record.fetched = jiff::Timestamp::now().as_second();
    record.expires = record.fetched.saturating_add_unsigned(ttl.as_secs());
}

pub fn conditions(record: &FetchRecord) -> HeaderMap {
    let stored = stored(record);
    let pairs = [(ETAG, IF_NONE_MATCH), (LAST_MODIFIED, IF_MODIFIED_SINCE)].into_iter();
    pairs
        .filter_map(|(validator, condition)| Some((condition, stored.get(validator)?.clone())))
        .collect()
}

fn stored(record: &FetchRecord) -> HeaderMap {
    let headers = record.headers.iter();
    headers
        .filter_map(|(name, value)| Some((name.parse().ok()?, value.parse().ok()?)))
        .collect()
}
