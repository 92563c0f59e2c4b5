//! The property `renameGraphs`: prefixes of graph names, each with its replacement.

/// Returns the name under which a graph in a file is loaded.
pub fn loaded_name(renames: &[(String, String)], written: &str) -> String {
    let renamed = renames
        .iter()
        .find_map(|(old, new)| Some(format!("{new}{}", written.strip_prefix(old)?)));
    renamed.unwrap_or_else(|| written.to_owned())
}

/// Returns the name that a file must give a graph for it to load under this one, if there is any.
pub fn written_name(renames: &[(String, String)], loaded: &str) -> Option<String> {
    let undone = renames
        .iter()
        .filter_map(|(old, new)| Some(format!("{old}{}", loaded.strip_prefix(new)?)));
    undone
        .chain([loaded.to_owned()])
        .find(|written| loaded_name(renames, written) == loaded)
}
