//! Content negotiation with the `Accept` header.

use oxrdfio::{JsonLdProfileSet, RdfFormat};

/// The RDF formats on offer. The first is the default.
pub const RDF_FORMATS: &[(&str, RdfFormat)] = &[
    ("text/turtle", RdfFormat::Turtle),
    ("application/n-triples", RdfFormat::NTriples),
    ("application/rdf+xml", RdfFormat::RdfXml),
    ("application/ld+json", JSON_LD),
    ("application/x-turtle", RdfFormat::Turtle),
    ("text/n3", RdfFormat::Turtle),
    ("text/plain", RdfFormat::NTriples),
    ("application/xml", RdfFormat::RdfXml),
    ("application/json", JSON_LD),
];
pub const JSON_LD: RdfFormat = RdfFormat::JsonLd {
    profile: JsonLdProfileSet::empty(),
};

/// Returns the offer with the highest quality. On a tie, an exact match beats a wildcard, and then
/// the earlier offer wins.
pub fn choose<T: Copy>(
    accept: Option<&str>,
    offers: &[(&'static str, T)],
) -> Option<(&'static str, T)> {
    let accept = accept.filter(|accept| !accept.is_empty()).unwrap_or("*/*");
    let ranges: Vec<_> = accept.split(',').map(range).collect();
    let scored = offers.iter().rev().filter_map(|offer| {
        let matching = ranges
            .iter()
            .filter_map(|(range, quality)| Some((specificity(range, offer.0)?, *quality)));
        let (specificity, quality) = matching.max()?;
        (quality > 0).then_some(((quality, specificity), *offer))
    });
    scored
        .max_by_key(|(score, _)| *score)
        .map(|(_, offer)| offer)
}

/// Parses a media range and its quality, in thousandths.
fn range(text: &str) -> (String, u32) {
    let mut parts = text.split(';').map(str::trim);
    let range = parts.next().unwrap_or_default().to_ascii_lowercase();
    let quality = parts.find_map(|part| part.strip_prefix("q=")?.parse::<f32>().ok());
    (range, (quality.unwrap_or(1.0) * 1000.0) as u32)
}

fn specificity(range: &str, media_type: &str) -> Option<u8> {
    match range.strip_suffix('*') {
        None => (range == media_type).then_some(2),
        Some("*/" | "") => Some(0),
        Some(kind) => media_type.starts_with(kind).then_some(1),
    }
}
