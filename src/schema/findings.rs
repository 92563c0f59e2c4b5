//! Collects what a check finds, and names nodes as the file's author knows them.

use valise_rdf::terms::{self, TermView};
use valise_rdf::validation::{Finding, Path, Report, row_number};
use valise_rdf::vocab::{sh, valise};

use crate::graph::{Graph, Id, show_iri};

const NODES_PER_PROGRESS: u64 = 50_000;
/// A longer term is left out of a finding, whose text quotes its start.
const MAX_TERM_BYTES: usize = 2_048;
/// A blank node is named by at most this many links that lead to it.
const MAX_LINKS: usize = 3;

pub struct Findings<'a> {
    data: &'a Graph<'a>,
    file: &'a str,
    max_findings: usize,
    progress: &'a mut dyn FnMut(),
    pub report: Report,
    /// The warnings, which are listed after all violations.
    milder: Vec<Finding>,
}

/// Where a rule was broken, and which.
pub struct Breach<'a> {
    pub focus: Id,
    pub path: Option<&'a Path<Id>>,
    pub value: Option<Id>,
    pub shape: Id,
    /// The start of the constraint component's name, such as `MinCount`.
    pub component: &'static str,
    pub severity: Option<&'a str>,
    pub messages: &'a [Id],
}

impl<'a> Findings<'a> {
    pub fn new(
        data: &'a Graph<'a>,
        file: &'a str,
        max_findings: usize,
        progress: &'a mut dyn FnMut(),
    ) -> Self {
        Self {
            data,
            file,
            max_findings,
            progress,
            report: Report::default(),
            milder: Vec::new(),
        }
    }

    pub fn count_focus_node(&mut self) {
        self.report.focus_nodes += 1;
        if self.report.focus_nodes.is_multiple_of(NODES_PER_PROGRESS) {
            (self.progress)();
        }
    }

    /// `problem` continues a sentence about the value, or else about the path. It is called only if the finding is listed.
    pub fn add(&mut self, breach: &Breach<'_>, problem: impl FnOnce() -> String) {
        let severity = breach.severity.unwrap_or(sh::VIOLATION.as_str());
        let is_mild = [sh::WARNING.as_str(), sh::INFO.as_str()].contains(&severity);
        let count = if is_mild {
            &mut self.report.warnings
        } else {
            &mut self.report.violations
        };
        *count += 1;
        if *count > self.max_findings as u64 {
            return;
        }
        let terms = self.data.terms;
        let short = |id: Id| {
            Some(terms.encoded(id))
                .filter(|term| term.len() <= MAX_TERM_BYTES)
                .map(<[u8]>::to_vec)
        };
        let finding = Finding {
            text: self.text(breach, &problem()),
            is_mild,
            focus: short(breach.focus),
            value: breach.value.and_then(short),
            shape: short(breach.shape),
            path: breach
                .path
                .map(|path| path.map(&|id| terms.iri(*id).unwrap_or_default().to_owned())),
            component: breach.component.to_owned(),
            severity: severity.to_owned(),
            messages: breach.messages.iter().filter_map(|id| short(*id)).collect(),
        };
        if is_mild {
            &mut self.milder
        } else {
            &mut self.report.findings
        }
        .push(finding);
    }

    pub fn finish(mut self) -> Report {
        // A table's findings are read beside its rows.
        self.report
            .findings
            .sort_by_cached_key(|finding| row_number(finding.focus.as_deref()?));
        self.report.findings.append(&mut self.milder);
        self.report.findings.truncate(self.max_findings);
        self.report
    }

    fn text(&self, breach: &Breach<'_>, problem: &str) -> String {
        let terms = self.data.terms;
        let path = breach.path.map(|path| path.map(&|id| self.term(*id)));
        let sentence = match (path, breach.value) {
            (Some(path), Some(value)) => {
                format!("{path} has {}, which {problem}", self.term(value))
            }
            (Some(path), None) => format!("{path} {problem}"),
            (None, Some(value)) if value != breach.focus => {
                format!("{} {problem}", self.term(value))
            }
            (None, _) => format!("it {problem}"),
        };
        let message = breach
            .messages
            .iter()
            .min_by_key(|id| terms.is_foreign(**id))
            .and_then(|id| terms.literal(*id));
        let message = message
            .map(|(text, _)| format!(" ({})", &text[..text.floor_char_boundary(MAX_TERM_BYTES)]));
        format!(
            "{}: {sentence}{}",
            self.node(breach.focus, MAX_LINKS),
            message.unwrap_or_default()
        )
    }

    fn term(&self, id: Id) -> String {
        match self
            .data
            .terms
            .iri(id)
            .and_then(|iri| iri.strip_prefix(self.file))
        {
            Some("") => "the file".to_owned(),
            Some(fragment) if fragment.starts_with('#') => show_iri(fragment),
            _ => self.data.terms.show(id),
        }
    }

    fn node(&self, id: Id, links_left: usize) -> String {
        let (data, encoded) = (self.data, self.data.terms.encoded(id));
        if let Some(row) = row_number(encoded) {
            let sheet = data
                .value(id, valise::IN_SHEET)
                .map(|sheet| format!(" of the sheet {}", self.term(sheet)));
            return format!("row {row}{}", sheet.unwrap_or_default());
        } else if encoded.first() != Some(&terms::BLANK) || links_left == 0 {
            return self.term(id);
        }
        let has_name =
            |triple: &&[Id; 3]| !matches!(data.terms.view(triple[2]), TermView::Blank(_));
        match (
            data.leading_to(id).first(),
            data.about(id).iter().rfind(has_name),
        ) {
            (Some([subject, link, _]), _) => format!(
                "the {} of {}",
                self.term(*link),
                self.node(*subject, links_left - 1)
            ),
            (None, Some([_, property, value])) => format!(
                "the node with {} {}",
                self.term(*property),
                self.term(*value)
            ),
            (None, None) => self.term(id),
        }
    }
}
