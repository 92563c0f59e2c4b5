//! Reads geometry literals, in longitude and latitude.

use geo::{Coord, CoordsIter, Geometry, LineString, MapCoordsInPlace, Polygon, Rect};
use valise_rdf::vocab::gsp;
use wkt::TryFromWkt;

use super::Value;

const VIRTUOSO_GEOMETRY: &str = "http://www.openlinksw.com/schemas/virtrdf#Geometry";
const CRS84: &str = "http://www.opengis.net/def/crs/OGC/1.3/CRS84";
/// This system puts the latitude first.
const EPSG_4326: &str = "http://www.opengis.net/def/crs/EPSG/0/4326";
/// The parser reads nested collections recursively.
const MAX_NESTING: usize = 16;

pub enum GeometryError {
    /// It is no geometry, which is an error in SPARQL's sense.
    Invalid(String),
    /// It is a geometry that cannot be used, so a result without it would be wrong.
    Unsupported(String),
}

/// Reads WKT, also from a plain string, or GeoJSON.
pub fn parse(value: &Value<'_>) -> Result<Geometry, GeometryError> {
    let geometry = match value {
        Value::String(text) => from_wkt(text)?,
        Value::Typed(text, datatype)
            if [gsp::WKT_LITERAL.as_str(), VIRTUOSO_GEOMETRY].contains(&&**datatype) =>
        {
            from_wkt(text)?
        }
        Value::Typed(text, datatype) if datatype == gsp::GEO_JSON_LITERAL.as_str() => text
            .parse::<geojson::GeoJson>()
            .and_then(Geometry::try_from)
            .map_err(invalid)?,
        Value::Typed(_, datatype) if datatype.starts_with(gsp::NAMESPACE) => {
            return Err(GeometryError::Unsupported(format!(
                "a geometry must be WKT or GeoJSON, not <{datatype}>"
            )));
        }
        _ => return Err(invalid("it is neither WKT nor GeoJSON")),
    };
    if !has_enough_corners(&geometry) {
        return Err(invalid("a line needs two points, and an area three"));
    }
    let is_on_earth = |at: Coord| at.x.abs() <= 360.0 && at.y.abs() <= 90.0;
    let is_valid = geometry.coords_iter().all(is_on_earth);
    match is_valid {
        true => Ok(geometry),
        false => Err(invalid("it is not in degrees, with the longitude first")),
    }
}

pub fn wkt_literal(text: String) -> Value<'static> {
    Value::typed(text, gsp::WKT_LITERAL)
}

fn has_enough_corners(geometry: &Geometry) -> bool {
    let is_line = |line: &LineString| line.0.len() != 1;
    // A ring repeats its first point.
    let is_area = |area: &Polygon| {
        let mut rings = area.interiors().iter().chain([area.exterior()]);
        rings.all(|ring| !(1..4).contains(&ring.0.len()))
    };
    match geometry {
        Geometry::LineString(line) => is_line(line),
        Geometry::MultiLineString(lines) => lines.iter().all(is_line),
        Geometry::Polygon(area) => is_area(area),
        Geometry::MultiPolygon(areas) => areas.iter().all(is_area),
        Geometry::GeometryCollection(all) => all.iter().all(has_enough_corners),
        _ => true,
    }
}

fn from_wkt(text: &str) -> Result<Geometry, GeometryError> {
    // PostGIS writes this, with the longitude first.
    let text = text.trim_start().trim_start_matches("SRID=4326;");
    let with_system = text.strip_prefix('<').and_then(|rest| rest.split_once('>'));
    let (system, text) = with_system.unwrap_or((CRS84, text));
    if ![CRS84, EPSG_4326].contains(&system) {
        return Err(GeometryError::Unsupported(format!(
            "a geometry must be in CRS84 or EPSG 4326, not in <{system}>"
        )));
    }
    let mut depth = 0_usize;
    for byte in text.bytes() {
        depth = (depth + usize::from(byte == b'(')).saturating_sub(usize::from(byte == b')'));
        if depth > MAX_NESTING {
            return Err(GeometryError::Unsupported(format!(
                "a geometry is limited to {MAX_NESTING} levels of brackets"
            )));
        }
    }
    let mut geometry = match text.split_once('(') {
        Some((kind, corners)) if kind.trim().eq_ignore_ascii_case("BOX") => {
            let diagonal =
                Geometry::try_from_wkt_str(&format!("LINESTRING({corners}")).map_err(invalid)?;
            match Vec::from_iter(diagonal.coords_iter())[..] {
                [first, second] => Rect::new(first, second).to_polygon().into(),
                _ => return Err(invalid("a BOX has two corners")),
            }
        }
        _ => Geometry::try_from_wkt_str(text.trim()).map_err(invalid)?,
    };
    if system == EPSG_4326 {
        geometry.map_coords_in_place(|Coord { x, y }| Coord { x: y, y: x });
    }
    Ok(geometry)
}

fn invalid(cause: impl ToString) -> GeometryError {
    GeometryError::Invalid(cause.to_string())
}
