//! Which files an import takes, and into which graphs they load.

use std::collections::HashSet;

use anyhow::ensure;
use clap::Args;
use valise_drive::{DrivePath, Property};
use valise_ingest::address::BaseUrl;
use valise_ingest::sink::{self, SinkOptions, SinkProperty};
use wildmatch::WildMatch;

use super::Item;

#[derive(Args)]
pub struct Selection {
    /// Take only files whose names match, such as '*.nt.gz'; it may be repeated
    #[arg(long, value_name = "PATTERN")]
    mask: Vec<String>,
    /// The graph for triples that are not in a named graph
    #[arg(long, value_name = "IRI")]
    graph: Option<String>,
    /// Load a graph whose name starts with OLD under one that starts with NEW; it may be repeated
    #[arg(long, value_name = "OLD=NEW", value_parser = renaming)]
    rename_graphs: Vec<String>,
}

/// The two IRIs with a space between them. The first may have a `=` in its query.
fn renaming(text: &str) -> Result<String, String> {
    let mut halves = text
        .match_indices('=')
        .map(|(at, _)| (&text[..at], &text[at + 1..]));
    let is_iri = |text| oxiri::Iri::parse(text).is_ok();
    let found = halves.rfind(|(old, new)| is_iri(*old) && is_iri(*new));
    let (old, new) = found.ok_or("expected the starts of two IRIs, as in urn:dav:=urn:old:")?;
    Ok(format!("{old} {new}"))
}

impl Selection {
    pub fn check(&self, destination: &DrivePath, base: &BaseUrl) -> anyhow::Result<()> {
        ensure!(
            self.graph.is_none() || sink::is_sink(destination),
            "--graph is for a sink, and {destination} is none; try a folder in rdf_sink"
        );
        let mut properties = self.properties();
        properties.try_for_each(|property| {
            SinkOptions::check(&property, base).map_err(anyhow::Error::msg)
        })
    }

    /// Applies the masks and graph options. With a mask, only folders with a matching file are kept.
    pub fn apply<'a>(&self, mut items: Vec<Item<'a>>) -> anyhow::Result<Vec<Item<'a>>> {
        if !self.mask.is_empty() {
            let masks: Vec<_> = self.mask.iter().map(|mask| WildMatch::new(mask)).collect();
            let mut needed = HashSet::new();
            for file in items.iter().filter(|item| item.content.is_some()) {
                let (path, name) = (&file.relative, file.relative.rsplit('/').next());
                if masks
                    .iter()
                    .any(|mask| mask.matches(name.unwrap_or_default()))
                {
                    let folders = path.match_indices('/').map(|(at, _)| &path[..at]);
                    needed.extend(folders.chain([path.as_str(), ""]).map(str::to_owned));
                }
            }
            ensure!(
                !needed.is_empty(),
                "no file matches {}",
                self.mask.join(" or ")
            );
            items.retain(|item| needed.contains(&item.relative));
        }
        // The properties go on the files, so that files already in the folder keep their graphs.
        for file in items.iter_mut().filter(|item| item.content.is_some()) {
            for property in self.properties() {
                let has_its_own = file
                    .details
                    .properties
                    .iter()
                    .any(|own| own.name == property.name);
                file.details
                    .properties
                    .extend((!has_its_own).then_some(property));
            }
        }
        Ok(items)
    }

    fn properties(&self) -> impl Iterator<Item = Property> {
        let renames = Some(self.rename_graphs.join("\n")).filter(|text| !text.is_empty());
        let graph = self
            .graph
            .iter()
            .map(|iri| SinkProperty::Graph.with_value(iri));
        graph.chain(renames.map(|text| SinkProperty::RenameGraphs.with_value(&text)))
    }
}
