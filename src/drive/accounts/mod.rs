//! Users, groups, credentials and quotas.

pub mod groups;
pub mod identities;
pub mod passwords;
pub mod quota;
pub mod sessions;
pub mod spaces;
pub mod tokens;
pub mod users;
