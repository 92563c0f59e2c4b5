//! GeoSPARQL's distances and relations, and Virtuoso's names for them.

use std::sync::Arc;

use geo::coordinate_position::CoordPos;
use geo::relate::IntersectionMatrix;
use geo::{
    Closest, CoordinatePosition, CoordsIter, Distance, Geometry, Haversine, HaversineClosestPoint,
    Line, LinesIter, Point, Rect, Relate,
};
use rstar::RTree;
use valise_rdf::vocab::{GEOF, UOM};
use valise_system::budget;
use wkt::ToWkt;

use super::geometry::wkt_literal;
use super::{Number, Value};
use crate::{QueryError, Result};

/// Relating cannot be interrupted, and its work grows with the pairs of edges whose boxes meet.
const MAX_CLOSE_EDGES: usize = 2_000_000;
/// Edges are straight in longitude and latitude. Over this many degrees, a great circle is within two metres of that.
const MAX_ARC_DEGREES: f64 = 0.1;

#[derive(Clone, Copy)]
pub enum SpatialFunction {
    /// The distance in this many metres, or in the unit that the third argument names.
    Distance(Option<f64>),
    Relation(fn(&IntersectionMatrix) -> bool),
    /// A relation with this DE-9IM pattern, or with the one in the third argument.
    Pattern(Option<&'static str>),
    /// Whether the geometries are at most the third argument's kilometres apart.
    IsNear,
    Coordinate(fn(Point) -> f64),
    AsWkt,
    AsText,
}

/// A call, with those of its geometries that are constant.
#[derive(Clone)]
pub struct SpatialCall {
    pub function: SpatialFunction,
    pub constants: [Option<Arc<Geometry>>; 2],
}

impl SpatialFunction {
    /// Returns the function that an IRI names, if it takes `count` arguments.
    pub fn named(iri: &str, count: usize) -> Option<Self> {
        let pattern = |pattern| Self::Pattern(Some(pattern));
        if let Some(name) = iri.strip_prefix("bif:") {
            return Some(match (name.to_ascii_lowercase().as_str(), count) {
                ("st_distance", 2) => Self::Distance(Some(1_000.0)),
                ("st_intersects", 2) => Self::Relation(IntersectionMatrix::is_intersects),
                ("st_intersects", 3) => Self::IsNear,
                ("st_within", 2) => Self::Relation(IntersectionMatrix::is_within),
                ("st_contains", 2) => Self::Relation(IntersectionMatrix::is_contains),
                ("st_x", 1) => Self::Coordinate(Point::x),
                ("st_y", 1) => Self::Coordinate(Point::y),
                ("st_geomfromtext", 1) => Self::AsWkt,
                ("st_astext", 1) => Self::AsText,
                _ => return None,
            });
        }
        Some(match (iri.strip_prefix(GEOF)?, count) {
            ("distance", 3) => Self::Distance(None),
            ("metricDistance", 2) => Self::Distance(Some(1.0)),
            ("relate", 3) => Self::Pattern(None),
            ("asWKT", 1) => Self::AsWkt,
            ("sfEquals" | "ehEquals", 2) => Self::Relation(IntersectionMatrix::is_equal_topo),
            ("sfDisjoint" | "ehDisjoint", 2) => Self::Relation(IntersectionMatrix::is_disjoint),
            ("sfIntersects", 2) => Self::Relation(IntersectionMatrix::is_intersects),
            ("sfTouches" | "ehMeet", 2) => Self::Relation(IntersectionMatrix::is_touches),
            ("sfCrosses", 2) => Self::Relation(IntersectionMatrix::is_crosses),
            ("sfWithin", 2) => Self::Relation(IntersectionMatrix::is_within),
            ("sfContains", 2) => Self::Relation(IntersectionMatrix::is_contains),
            ("sfOverlaps", 2) => Self::Relation(IntersectionMatrix::is_overlaps),
            ("ehOverlap", 2) => pattern("T*T***T**"),
            ("ehCovers", 2) => pattern("T*TFT*FF*"),
            ("ehCoveredBy", 2) => pattern("TFF*TFT**"),
            ("ehInside", 2) => pattern("TFF*FFT**"),
            ("ehContains", 2) => pattern("T*TFF*FF*"),
            ("rcc8eq", 2) => pattern("TFFFTFFFT"),
            ("rcc8dc", 2) => pattern("FFTFFTTTT"),
            ("rcc8ec", 2) => pattern("FFTFTTTTT"),
            ("rcc8po", 2) => pattern("TTTTTTTTT"),
            ("rcc8tpp", 2) => pattern("TFFTTFTTT"),
            ("rcc8tppi", 2) => pattern("TTTFTTFFT"),
            ("rcc8ntpp", 2) => pattern("TFFTFFTTT"),
            ("rcc8ntppi", 2) => pattern("TTTFFTFFT"),
            _ => return None,
        })
    }

    /// `second` is missing only for the functions of one geometry. `Ok(None)` is an error in SPARQL's sense.
    pub fn call(
        self,
        first: &Geometry,
        second: Option<&Geometry>,
        third: Option<Value<'_>>,
    ) -> Result<Option<Value<'static>>> {
        let (second, double) = (second.unwrap_or(first), |number| {
            Value::Number(Number::Double(number))
        });
        Ok(match self {
            Self::Distance(unit) => {
                let unit = unit.map_or_else(|| metres_in(third), Ok)?;
                distance(first, second)?.map(|metres| double(metres / unit))
            }
            Self::Relation(holds) => Some(holds(&relate(first, second)?).into()),
            Self::Pattern(pattern) => {
                let pattern = pattern
                    .map(Into::into)
                    .or_else(|| third?.into_string())
                    .unwrap_or_default();
                let wrong = |_| {
                    QueryError::Invalid(
                        "geof:relate takes a DE-9IM pattern, such as \"T*F**F***\"".to_owned(),
                    )
                };
                Some(
                    relate(first, second)?
                        .matches(&pattern)
                        .map_err(wrong)?
                        .into(),
                )
            }
            Self::IsNear => (distance(first, second)?.zip(third.and_then(|limit| limit.number())))
                .map(|(metres, limit)| (metres <= limit.to_double() * 1_000.0).into()),
            Self::Coordinate(of_point) => match first {
                Geometry::Point(point) => Some(double(of_point(*point))),
                _ => None,
            },
            Self::AsWkt => Some(wkt_literal(first.wkt_string())),
            Self::AsText => Some(first.wkt_string().into()),
        })
    }
}

fn metres_in(unit: Option<Value<'_>>) -> Result<f64> {
    let unit = unit.and_then(Value::into_lexical_form).unwrap_or_default();
    let radian = Haversine.radius();
    Ok(
        match unit
            .strip_prefix(UOM)
            .or(unit.strip_prefix("http://qudt.org/vocab/unit/"))
        {
            Some("metre" | "meter" | "M") => 1.0,
            Some("kilometre" | "kilometer" | "KiloM") => 1_000.0,
            Some("MI") => 1_609.344,
            Some("radian" | "RAD") => radian,
            Some("degree" | "DEG") => radian.to_radians(),
            _ => {
                return Err(QueryError::Invalid(format!(
                    "geof:distance takes uom:metre, uom:kilometre, uom:degree or uom:radian, not <{unit}>"
                )));
            }
        },
    )
}

/// Returns the shortest distance on a sphere, in metres, or `None` if a geometry is empty.
fn distance(a: &Geometry, b: &Geometry) -> Result<Option<f64>> {
    if let (Geometry::Point(a), Geometry::Point(b)) = (a, b) {
        return Ok(Some(Haversine.distance(*a, *b)));
    } else if relate(a, b)?.is_intersects() {
        return Ok(Some(0.0));
    }
    // Between shapes that do not meet, one end of the shortest line is a corner.
    let mut shortest = None;
    for (from, to) in [(a, b), (b, a)] {
        let mut edges = Vec::new();
        collect_edges(to, &mut edges, &mut 0);
        for corner in from.coords_iter().map(Point) {
            let on_edges = edges.iter().flat_map(arcs).filter_map(|arc| {
                match arc.haversine_closest_point(&corner) {
                    Closest::Intersection(nearest) | Closest::SinglePoint(nearest) => Some(nearest),
                    Closest::Indeterminate => None,
                }
            });
            for nearest in to.coords_iter().map(Point).chain(on_edges) {
                budget::tick()?;
                let metres = Haversine.distance(corner, nearest);
                shortest = Some(metres.min(shortest.unwrap_or(metres)));
            }
        }
    }
    Ok(shortest)
}

fn arcs(edge: &Line) -> impl Iterator<Item = Line> {
    let count = (edge.dx().hypot(edge.dy()) / MAX_ARC_DEGREES).ceil();
    let at = move |step: u32| edge.start + edge.delta() * (f64::from(step) / count);
    (0..count as u32).map(move |step| Line::new(at(step), at(step + 1)))
}

fn relate(a: &Geometry, b: &Geometry) -> Result<IntersectionMatrix> {
    // A point relates to any area as the origin does to a square that it lies in, on or outside of.
    let square = |area: &Geometry, point: &Point| {
        let left = match area.coordinate_position(&point.0) {
            CoordPos::Inside => -1.0,
            CoordPos::OnBoundary => 0.0,
            CoordPos::Outside => 1.0,
        };
        Rect::new((left, -1.0), (2.0, 1.0))
    };
    let is_area = |area: &Geometry| {
        matches!(area, Geometry::Polygon(_) | Geometry::MultiPolygon(_)) && area.coords_count() > 0
    };
    let origin = Point::new(0.0, 0.0);
    match (a, b) {
        (Geometry::Point(point), area) if is_area(area) => Ok(origin.relate(&square(area, point))),
        (area, Geometry::Point(point)) if is_area(area) => Ok(square(area, point).relate(&origin)),
        _ => check_effort(a, b).map(|()| a.relate(b)),
    }
}

fn check_effort(a: &Geometry, b: &Geometry) -> Result<()> {
    if (a.coords_count() + b.coords_count()).pow(2) <= MAX_CLOSE_EDGES {
        return Ok(());
    }
    let (mut edges, mut parts) = (Vec::new(), [0, 0]);
    for (geometry, parts) in [a, b].into_iter().zip(&mut parts) {
        collect_edges(geometry, &mut edges, parts);
    }
    // Each part that meets nothing is located by a pass over the other geometry.
    let passes = (parts[0] * b.coords_count() + parts[1] * a.coords_count()) / 100;
    let edges = RTree::bulk_load(edges);
    let close = edges
        .intersection_candidates_with_other_tree(&edges)
        .take(MAX_CLOSE_EDGES)
        .count();
    budget::check()?;
    match close + passes < MAX_CLOSE_EDGES {
        true => Ok(()),
        false => Err(QueryError::Invalid(
            "two geometries have too many edges or parts to be related; simplify them".to_owned(),
        )),
    }
}

fn collect_edges(geometry: &Geometry, edges: &mut Vec<Line>, parts: &mut usize) {
    *parts += match geometry {
        Geometry::LineString(line) => {
            edges.extend(line.lines_iter());
            1
        }
        Geometry::MultiLineString(lines) => {
            edges.extend(lines.lines_iter());
            lines.0.len()
        }
        Geometry::Polygon(area) => {
            edges.extend(area.lines_iter());
            1 + area.interiors().len()
        }
        Geometry::MultiPolygon(areas) => {
            edges.extend(areas.lines_iter());
            areas.iter().map(|area| 1 + area.interiors().len()).sum()
        }
        Geometry::GeometryCollection(all) => {
            return all
                .iter()
                .for_each(|part| collect_edges(part, edges, parts));
        }
        other => other.coords_count(),
    };
}
