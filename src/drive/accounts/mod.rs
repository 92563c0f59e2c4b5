//! Users, groups, credentials and quotas.

pub mod groups;
pub mod passwords;
pub mod quota;
pub mod sessions;
pub mod tokens;
pub mod users;
