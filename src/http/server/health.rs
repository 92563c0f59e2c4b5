//! `/health`, which load balancers use to choose among nodes.

use http::StatusCode;
use valise_drive::Counter;

use crate::exchange::{self, HttpError, Result, ServerState, blocking};

/// Reports whether this node is ready. A standalone server is healthy while it builds its index,
/// because no other node could serve its files.
pub fn report(state: &ServerState) -> Result {
    if state.drive.is_multi_node() {
        state
            .drive
            .read(|reader| reader.counter(Counter::Position))?;
        if !blocking(|| state.indexer.is_ready()) {
            let message = "this node is building its index";
            return Err(HttpError::new(StatusCode::SERVICE_UNAVAILABLE, message));
        }
    }
    Ok(exchange::text(StatusCode::OK, "ok"))
}
