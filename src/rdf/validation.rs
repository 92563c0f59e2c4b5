//! The result of checking a file against shapes, as text and as a SHACL validation report.

use std::fmt;

use oxrdf::vocab::{rdf, rdfs};
use oxrdf::{BlankNode, Literal, NamedNode, NamedNodeRef, NamedOrBlankNode, Term, TripleRef};
use serde::{Deserialize, Serialize};

use crate::outcome::{counted, printable};
use crate::terms::{self, TermView, Triples};
use crate::vocab::sh;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Report {
    /// The number of times that a shape was applied to one of its targets.
    pub focus_nodes: u64,
    pub violations: u64,
    /// The findings whose severity is `sh:Warning` or `sh:Info`.
    pub warnings: u64,
    /// The first findings, with the violations before the others.
    pub findings: Vec<Finding>,
    /// Why the check could not be completed.
    pub failure: Option<String>,
    pub notes: Vec<String>,
}

/// A validation result. Its terms are encoded, and left out if they are very long.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Finding {
    /// A sentence that names the node, the property and the problem.
    pub text: String,
    pub is_mild: bool,
    pub focus: Option<Vec<u8>>,
    pub value: Option<Vec<u8>>,
    pub shape: Option<Vec<u8>>,
    pub path: Option<Path<String>>,
    /// The start of the constraint component's name, such as `MinCount`.
    pub component: String,
    pub severity: String,
    pub messages: Vec<Vec<u8>>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Path<Property> {
    Property(Property),
    Inverse(Box<Self>),
    Sequence(Vec<Self>),
    Alternative(Vec<Self>),
    ZeroOrMore(Box<Self>),
    OneOrMore(Box<Self>),
    ZeroOrOne(Box<Self>),
}

impl Report {
    pub fn failed(cause: String) -> Self {
        Self {
            failure: Some(cause),
            ..Self::default()
        }
    }

    /// Returns the value of `valise:validation`.
    pub fn verdict(&self) -> &'static str {
        match (self.violations, &self.failure) {
            (1.., _) => "invalid",
            (0, Some(_)) => "unchecked",
            (0, None) if self.focus_nodes == 0 => "untargeted",
            (0, None) => "valid",
        }
    }

    pub fn is_valid(&self) -> bool {
        self.violations == 0 && self.failure.is_none()
    }

    /// Returns a clause about the file, with the counts.
    pub fn summary(&self) -> String {
        let warnings = Some(self.warnings)
            .filter(|count| *count > 0)
            .map(|count| format!(", with {}", counted(count, "warning")));
        let verdict = match &self.failure {
            _ if self.violations > 0 => format!(
                "it has {} of its shapes",
                counted(self.violations, "violation")
            ),
            Some(cause) => format!("it could not be checked, as {cause}"),
            None if self.focus_nodes == 0 => "none of its shapes has a target in it".to_owned(),
            None => "it satisfies its shapes".to_owned(),
        };
        let others = self
            .failure
            .iter()
            .filter(|_| self.violations > 0)
            .chain(&self.notes)
            .cloned();
        Vec::from_iter(
            [verdict + &warnings.unwrap_or_default()]
                .into_iter()
                .chain(others),
        )
        .join("; ")
    }

    pub fn unlisted(&self) -> u64 {
        self.violations + self.warnings - self.findings.len() as u64
    }

    /// Returns the summary, and a line for each finding.
    pub fn text(&self) -> String {
        let lines = self.findings.iter().map(|finding| {
            format!(
                "{}{}",
                if finding.is_mild { "warning: " } else { "" },
                finding.text
            )
        });
        let more = (self.unlisted() > 0).then(|| format!("and {} more", self.unlisted()));
        let lines = [self.summary()].into_iter().chain(lines).chain(more);
        Vec::from_iter(lines.map(|line| line.replace(char::is_control, " "))).join("\n")
    }

    /// Describes the report as `node`. The IRIs of its results start with that.
    pub fn describe(&self, node: NamedNodeRef<'_>, triples: &mut Triples) {
        let mut writer = ReportWriter {
            triples,
            blank_nodes: 0,
        };
        let node = &NamedOrBlankNode::from(node);
        writer.add(node, rdf::TYPE, sh::VALIDATION_REPORT);
        if self.violations + self.warnings > 0 || self.failure.is_none() {
            writer.add(
                node,
                sh::CONFORMS,
                Literal::from(self.violations + self.warnings == 0),
            );
        }
        writer.add(node, rdfs::COMMENT, printable(&self.summary()));
        for (finding, number) in self.findings.iter().zip(1..) {
            let result =
                NamedNode::new_unchecked(format!("{}-{number}", terms::text(&node.clone().into())));
            writer.add(node, sh::RESULT, result.clone());
            writer.finding(&result.into(), finding);
        }
    }
}

struct ReportWriter<'a> {
    triples: &'a mut Triples,
    blank_nodes: usize,
}

impl ReportWriter<'_> {
    fn add(
        &mut self,
        subject: &NamedOrBlankNode,
        predicate: NamedNodeRef<'_>,
        object: impl Into<Term>,
    ) {
        self.triples
            .push(TripleRef::new(subject, predicate, &object.into()));
    }

    fn finding(&mut self, node: &NamedOrBlankNode, finding: &Finding) {
        self.add(node, rdf::TYPE, sh::VALIDATION_RESULT);
        self.add(
            node,
            sh::RESULT_SEVERITY,
            NamedNode::new_unchecked(&finding.severity),
        );
        let component = format!("{}{}ConstraintComponent", sh::NAMESPACE, finding.component);
        self.add(
            node,
            sh::SOURCE_CONSTRAINT_COMPONENT,
            NamedNode::new_unchecked(component),
        );
        self.add(node, rdfs::COMMENT, printable(&finding.text));
        let encoded = [
            (sh::FOCUS_NODE, finding.focus.as_slice()),
            (sh::VALUE, finding.value.as_slice()),
            (sh::SOURCE_SHAPE, finding.shape.as_slice()),
            (sh::RESULT_MESSAGE, &finding.messages),
        ];
        for (property, values) in encoded {
            values
                .iter()
                .filter_map(|value| terms::decode(value))
                .for_each(|value| self.add(node, property, value));
        }
        if let Some(path) = &finding.path {
            let path = self.path(path);
            self.add(node, sh::RESULT_PATH, path);
        }
    }

    fn path(&mut self, path: &Path<String>) -> Term {
        let (property, inner) = match path {
            Path::Property(iri) => return NamedNode::new_unchecked(iri).into(),
            Path::Sequence(steps) => return self.list(steps),
            Path::Alternative(choices) => (sh::ALTERNATIVE_PATH, self.list(choices)),
            Path::Inverse(inner) => (sh::INVERSE_PATH, self.path(inner)),
            Path::ZeroOrMore(inner) => (sh::ZERO_OR_MORE_PATH, self.path(inner)),
            Path::OneOrMore(inner) => (sh::ONE_OR_MORE_PATH, self.path(inner)),
            Path::ZeroOrOne(inner) => (sh::ZERO_OR_ONE_PATH, self.path(inner)),
        };
        let node = self.blank_node();
        self.add(&node, property, inner);
        node.into()
    }

    fn list(&mut self, members: &[Path<String>]) -> Term {
        members.iter().rfold(rdf::NIL.into(), |rest: Term, member| {
            let (node, first) = (self.blank_node(), self.path(member));
            self.add(&node, rdf::FIRST, first);
            self.add(&node, rdf::REST, rest);
            node.into()
        })
    }

    fn blank_node(&mut self) -> NamedOrBlankNode {
        self.blank_nodes += 1;
        BlankNode::new_unchecked(format!("resultPath{}", self.blank_nodes)).into()
    }
}

impl<Property> Path<Property> {
    pub fn map<Other>(&self, convert: &impl Fn(&Property) -> Other) -> Path<Other> {
        let (one, all) = (
            |inner: &Self| Box::new(inner.map(convert)),
            |parts: &[Self]| parts.iter().map(|part| part.map(convert)).collect(),
        );
        match self {
            Self::Property(property) => Path::Property(convert(property)),
            Self::Inverse(inner) => Path::Inverse(one(inner)),
            Self::Sequence(steps) => Path::Sequence(all(steps)),
            Self::Alternative(choices) => Path::Alternative(all(choices)),
            Self::ZeroOrMore(inner) => Path::ZeroOrMore(one(inner)),
            Self::OneOrMore(inner) => Path::OneOrMore(one(inner)),
            Self::ZeroOrOne(inner) => Path::ZeroOrOne(one(inner)),
        }
    }
}

/// Writes a path as SPARQL does.
impl fmt::Display for Path<String> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let joined =
            |parts: &[Self], mark| Vec::from_iter(parts.iter().map(Self::to_string)).join(mark);
        match self {
            Self::Property(name) => f.write_str(name),
            Self::Inverse(inner) => write!(f, "^{inner}"),
            Self::Sequence(steps) => write!(f, "({})", joined(steps, "/")),
            Self::Alternative(choices) => write!(f, "({})", joined(choices, "|")),
            Self::ZeroOrMore(inner) => write!(f, "{inner}*"),
            Self::OneOrMore(inner) => write!(f, "{inner}+"),
            Self::ZeroOrOne(inner) => write!(f, "{inner}?"),
        }
    }
}

/// Returns the number of the table row that an encoded term stands for, if it does.
pub fn row_number(term: &[u8]) -> Option<u64> {
    match TermView::of(term)? {
        TermView::Blank(label) => valise_extractors::row_number(label),
        _ => None,
    }
}
