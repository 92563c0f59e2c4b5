//! Which extractors read a file, and in what order: its folder's mapping, then the entries of the
//! config file, then the built-in one for its format.

mod entry;
mod mapping;
mod plan;
mod program;

use std::collections::HashSet;
use std::path::Path;

use anyhow::{Context, ensure};

pub use entry::{Entry, WrittenEntry};
pub use mapping::Mapping;
pub use plan::{Plan, Step};

use crate::drive::Adjustments;

#[derive(Debug, Default, Hash)]
pub struct Registry {
    pub entries: Vec<Entry>,
    /// The names of built-in extractors that do not run.
    pub switched_off: Vec<String>,
}

/// An extractor, for people to see.
pub struct Listed {
    pub name: String,
    pub kind: &'static str,
    pub is_on: bool,
    /// Whether later extractors run too.
    pub continues: bool,
    /// Media types and URL patterns.
    pub reads: String,
}

impl Registry {
    pub fn new(written: Vec<WrittenEntry>, folder: &Path) -> anyhow::Result<Self> {
        let (mut registry, mut names) = (Self::default(), HashSet::new());
        for entry in written {
            let name = entry.name.clone();
            ensure!(
                names.insert(name.clone()),
                "two extractors are named {name}"
            );
            let in_entry = || format!("in the extractor {name}");
            if !valise_extractors::built_in().any(|(built_in, _)| built_in == name) {
                let entry = entry.check(folder).with_context(in_entry)?;
                registry.entries.push(entry);
            } else if !entry.switches_on().with_context(in_entry)? {
                registry.switched_off.push(name);
            }
        }
        Ok(registry)
    }

    /// What the config file switches off stays off.
    pub fn adjusted(&self, adjustments: &Adjustments) -> Self {
        let Adjustments {
            switched_off,
            order,
        } = adjustments;
        let mut entries = self.entries.clone();
        entries.sort_by_key(|entry| {
            order
                .iter()
                .position(|it| *it == entry.name)
                .unwrap_or(usize::MAX)
        });
        entries
            .iter_mut()
            .for_each(|it| it.enabled &= !switched_off.contains(&it.name));
        let switched_off = self
            .switched_off
            .iter()
            .chain(switched_off)
            .cloned()
            .collect();
        Self {
            entries,
            switched_off,
        }
    }

    /// In the order in which they are tried.
    pub fn listing(&self) -> Vec<Listed> {
        let configured = self.entries.iter().map(|entry| Listed {
            name: entry.name.clone(),
            kind: match entry.step {
                Step::Mapping(_) => "mapping",
                _ => "program",
            },
            is_on: entry.enabled,
            continues: entry.continues,
            reads: [&entry.media_types[..], &entry.urls].concat().join(" "),
        });
        let built_in = valise_extractors::built_in().map(|(name, media_types)| Listed {
            name: name.to_owned(),
            kind: "built-in",
            is_on: !self.switched_off.iter().any(|it| it == name),
            continues: false,
            reads: media_types.join(" "),
        });
        configured.chain(built_in).collect()
    }

    /// `media_type` is what the name and the upload say, and one that `of_folder` can read.
    pub fn plan(&self, media_type: String, url: &str, of_folder: Option<Mapping>) -> Plan {
        let mut steps: Vec<_> = of_folder.map(Step::Mapping).into_iter().collect();
        for entry in self.entries.iter().filter(|it| it.reads(&media_type, url)) {
            steps.push(entry.step.clone());
            if !entry.continues {
                return Plan { media_type, steps };
            }
        }
        steps.push(Step::BuiltIn(self.switched_off.clone()));
        Plan { media_type, steps }
    }
}
