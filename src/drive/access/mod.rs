//! Access control, shared by WebDAV, commands, pages, queries and the feed.
//!
//! An owner sets [`Permissions`] on a resource. Combined with those of its ancestors, they give its
//! effective [`Access`], from which `rules` makes every decision.

mod caller;
mod grant;
pub mod links;
mod lookup;
mod mode;
mod permissions;
mod report;
mod rules;
mod sharing;
mod upgrade;
mod ways;

pub use caller::{Bounds, Caller, WriteAction};
pub use grant::{GROUP_MARK, Grant, Grantee, Rights};
pub(super) use lookup::denied;
pub use mode::Mode;
pub use permissions::{Access, Permissions};
pub use report::SharingReport;
pub(super) use rules::{PastAccess, can_see_scratch};
pub use sharing::SharingChange;
