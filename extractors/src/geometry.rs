//! The position of a photo or a video, as a GeoSPARQL geometry.

use oxrdf::{Literal, NamedNode, NamedNodeRef, Triple};

use crate::vocab::gsp;

/// Returns the IRI of a file's geometry.
pub fn node(file: NamedNodeRef<'_>) -> NamedNode {
    NamedNode::new_unchecked(format!("{}#position", file.as_str()))
}

/// Describes a file's geometry. Returns `None` unless the two texts are degrees on Earth.
pub fn triples(file: NamedNodeRef<'_>, latitude: &str, longitude: &str) -> Option<[Triple; 2]> {
    let degrees = |text: &str, limit: f64| {
        text.parse::<f64>()
            .ok()
            .filter(|degrees| degrees.abs() <= limit)
    };
    let point = format!(
        "POINT({} {})",
        degrees(longitude, 180.0)?,
        degrees(latitude, 90.0)?
    );
    Some([
        Triple::new(file, gsp::HAS_GEOMETRY, node(file)),
        Triple::new(
            node(file),
            gsp::AS_WKT,
            Literal::new_typed_literal(point, gsp::WKT_LITERAL),
        ),
    ])
}
