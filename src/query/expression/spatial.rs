//! Calls a spatial function, and parses each large geometry only once.

use std::sync::Arc;

use geo::Geometry;
use valise_system::budget;

use crate::QueryError;
use crate::context::Context;
use crate::functions::geometry::{self, GeometryError};
use crate::functions::{SpatialCall, Value};

const MIN_CACHED_BYTES: usize = 256;
const MAX_CACHED_GEOMETRIES: usize = 1_024;

impl Context<'_> {
    pub(super) fn spatial<'v>(
        &self,
        call: &SpatialCall,
        count: usize,
        operand: &dyn Fn(usize) -> Option<Value<'v>>,
    ) -> Option<Value<'v>> {
        let geometry = |number: usize| {
            call.constants[number]
                .clone()
                .or_else(|| self.geometry(&operand(number)?))
        };
        let first = geometry(0)?;
        let second = if count > 1 { Some(geometry(1)?) } else { None };
        let third = if count > 2 { Some(operand(2)?) } else { None };
        self.terms
            .or_fail(call.function.call(&first, second.as_deref(), third))?
    }

    fn geometry(&self, value: &Value<'_>) -> Option<Arc<Geometry>> {
        let parse = || match geometry::parse(value) {
            Ok(geometry) => Some(Arc::new(geometry)),
            Err(GeometryError::Invalid(_)) => None,
            Err(GeometryError::Unsupported(cause)) => {
                self.terms.or_fail(Err(QueryError::Invalid(cause)))
            }
        };
        if !matches!(value, Value::String(text) | Value::Typed(text, _) if text.len() >= MIN_CACHED_BYTES)
        {
            return parse();
        }
        self.terms.or_fail(budget::check())?;
        let (mut cache, key) = (self.geometries.borrow_mut(), value.encoded());
        if cache.len() >= MAX_CACHED_GEOMETRIES && !cache.contains_key(&key) {
            cache.clear();
        }
        cache.entry(key).or_insert_with(parse).clone()
    }
}
