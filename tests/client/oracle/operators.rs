//! Makes random data, and random queries that use every operator. The first letter of a variable
//! gives its kind, so that most joins find something and every sort has one right order.

use fastrand::Rng;

use super::pick;

const NODES: &str = "?a ?a ?b ?b ?c ?d";
const NUMBERS: &str = "?x ?x ?y";
const ANY: &str = "?a ?a ?b ?c ?d ?x ?y ?t";
const LINKS: &str = ":p :p :q :r";

pub struct Generator {
    pub random: Rng,
    pub nodes: u32,
    /// The IRIs of the files, readable or not.
    pub graphs: Vec<String>,
}

impl Generator {
    fn pick<'a>(&mut self, choices: &'a str) -> &'a str {
        pick(&mut self.random, choices)
    }

    fn node(&mut self) -> String {
        format!(":n{}", self.random.u32(..self.nodes))
    }

    fn number(&mut self) -> String {
        format!(
            "{}{}",
            self.random.i32(-2..self.nodes.cast_signed() / 2),
            if self.random.u8(..5) == 0 { ".5" } else { "" }
        )
    }

    pub fn triple(&mut self) -> String {
        let (property, object) = match self.random.u8(..8) {
            0 | 1 => (":n", self.number()),
            2 => (":t", format!("'{}'", self.pick("a ab abc b é"))),
            _ => (self.pick(LINKS), self.node()),
        };
        format!("{} {property} {object} .\n", self.node())
    }

    /// Returns a projection, and what follows the dataset.
    pub fn query(&mut self, depth: u8) -> (String, String) {
        let body = self.group(depth, false);
        self.select(body)
    }

    /// Returns a query without cross products, for data that is too large for them.
    pub fn connected_query(&mut self) -> (String, String) {
        let mut body = format!("?a {} ?b . ", self.pick(LINKS));
        for fresh in ["?c", "?d"] {
            let (known, link) = (self.pick("?a ?b"), self.pick(LINKS));
            let step = match self.random.u8(..5) {
                0 => format!("{known} {link} {fresh}"),
                1 => format!("{fresh} {link} {known}"),
                2 => format!("{known} :n {}", self.pick(NUMBERS)),
                3 => format!(
                    "{known} {} {fresh}",
                    self.pick(":q+ :p/:r ^:p/:q? (:p|:r)?")
                ),
                _ => format!(
                    "{known} {link} {fresh} . {fresh} :n ?x FILTER(?x < {})",
                    self.number()
                ),
            };
            body += &match self.random.u8(..9) {
                0 | 1 => format!("OPTIONAL {{ {step} }} "),
                2 => format!("MINUS {{ {step} }} "),
                3 => format!("FILTER {} EXISTS {{ {step} }} ", self.pick("NOT ")),
                4 => format!("{{ {step} }} UNION {{ {known} :t ?t }} "),
                5 => format!(
                    "{{ SELECT {known} (COUNT(*) AS {fresh}n) {{ {step} }} GROUP BY {known} }} "
                ),
                _ => format!("{step} . "),
            };
        }
        self.select(format!("{{ {body} }}"))
    }

    fn select(&mut self, body: String) -> (String, String) {
        let mut variables = Vec::from_iter((0..self.random.u8(1..4)).map(|_| self.pick(ANY)));
        variables.sort_unstable();
        variables.dedup();
        let keys = variables.join(" ");
        match self.random.u8(..8) {
            0 => (format!("SELECT DISTINCT {keys}"), body),
            1 => {
                self.random.shuffle(&mut variables);
                let order = variables
                    .iter()
                    .map(|variable| format!(" {}({variable})", self.pick("ASC DESC")));
                let (order, limit, offset) = (
                    String::from_iter(order),
                    self.random.u8(..9),
                    self.random.u8(..3),
                );
                (
                    format!("SELECT {} {keys}", self.pick("DISTINCT ")),
                    format!("{body} ORDER BY{order} LIMIT {limit} OFFSET {offset}"),
                )
            }
            2 => (format!("SELECT ({} AS ?z)", self.aggregate()), body),
            3 | 4 => {
                let having = self.pick("HAVING(COUNT(*)>1)   ");
                // A column named `?y` may be joined on.
                let column = match self.random.bool() {
                    true => format!("{} AS ?z", self.aggregate()),
                    false => format!("{} AS ?y", self.pick("COUNT(*) MAX(?x) MIN(?x+1) SUM(?x)")),
                };
                (
                    format!("SELECT {keys} ({column})"),
                    format!("{body} GROUP BY {keys} {having}"),
                )
            }
            5 => (format!("SELECT {keys}"), body),
            _ => ("SELECT *".to_owned(), body),
        }
    }

    fn aggregate(&mut self) -> &'static str {
        self.pick(
            "COUNT(*) COUNT(*) COUNT(?b) COUNT(DISTINCT?b) COUNT(DISTINCT?x) SUM(?x) SUM(DISTINCT?x) SUM(?x*2) \
             FLOOR(AVG(?x)*7+0.01) MIN(?x) MAX(?x) MAX(?a) MIN(?t) isIRI(SAMPLE(?a)) STRLEN(GROUP_CONCAT(?t))",
        )
    }

    /// In `EXISTS`, engines differ on what the outer solution binds in a subquery or a `MINUS`.
    fn group(&mut self, depth: u8, is_in_exists: bool) -> String {
        let first = if self.random.u8(..8) == 0 {
            String::new()
        } else {
            self.triple_pattern()
        };
        let parts = (0..self.random.u8(..3) + depth.min(1)).map(|_| self.part(depth, is_in_exists));
        format!("{{ {first} {} }}", Vec::from_iter(parts).join(" "))
    }

    fn part(&mut self, depth: u8, is_in_exists: bool) -> String {
        let inner = |this: &mut Self| this.group(depth - 1, is_in_exists);
        match self.random.u8(..if depth == 0 { 7 } else { 18 }) {
            0 | 1 => self.triple_pattern(),
            2 => format!("{} {} {} .", self.end(), self.path(2), self.end()),
            3 | 4 => format!("FILTER({})", self.condition()),
            5 if !is_in_exists => self.binding(),
            6 if !is_in_exists => {
                let (a, b, c, number) = (self.node(), self.node(), self.node(), self.number());
                format!(
                    "VALUES ({} ?x) {{ ({a} UNDEF) ({b} {number}) ({c} UNDEF) }}",
                    self.pick(NODES)
                )
            }
            7..=9 => format!("OPTIONAL {}", inner(self)),
            10 => format!("{} UNION {}", inner(self), inner(self)),
            11 if !is_in_exists => format!("MINUS {}", inner(self)),
            12 => format!(
                "FILTER {} EXISTS {}",
                self.pick("NOT "),
                self.group(depth - 1, true)
            ),
            13 => format!(
                "FILTER({} || EXISTS {})",
                self.condition(),
                self.group(depth - 1, true)
            ),
            14 if !is_in_exists => {
                let (projection, rest) = self.query(depth - 1);
                format!("{{ {projection} {rest} }}")
            }
            15 => {
                let name = self.random.choice(&self.graphs).unwrap().clone();
                format!(
                    "GRAPH <{name}> {{ {} {} }}",
                    self.triple_pattern(),
                    self.part(depth - 1, true)
                )
            }
            16 => format!(
                "GRAPH ?g {{ {} {} }}",
                self.triple_pattern(),
                self.part(depth - 1, true)
            ),
            17 => inner(self),
            _ => self.triple_pattern(),
        }
    }

    fn end(&mut self) -> String {
        if self.random.u8(..5) == 0 {
            self.node()
        } else {
            self.pick(NODES).to_owned()
        }
    }

    fn triple_pattern(&mut self) -> String {
        let (property, object) = match self.random.u8(..12) {
            0..3 => (":n", self.pick(NUMBERS).to_owned()),
            3 => (":t", "?t".to_owned()),
            4 => ("?property", self.node()),
            _ => (self.pick(LINKS), self.end()),
        };
        format!("{} {property} {object} .", self.end())
    }

    fn path(&mut self, depth: u8) -> String {
        match if depth == 0 { 0 } else { self.random.u8(..7) } {
            0 => self.pick(LINKS).to_owned(),
            1 => format!("^({})", self.path(depth - 1)),
            2 => format!("({}/{})", self.path(depth - 1), self.path(depth - 1)),
            // Oxigraph drops the duplicates that an alternative has by the standard.
            3 => format!("({}|{})+", self.path(depth - 1), self.path(depth - 1)),
            4 => "(!(:p|:q|:n|:t))".to_owned(),
            _ => format!("({}){}", self.path(depth - 1), self.pick("+ + * ?")),
        }
    }

    fn binding(&mut self) -> String {
        let (node, number) = (self.node(), self.number());
        match self.random.u8(..6) {
            0 => format!("BIND(?x + {number} AS ?y)"),
            1 => format!("BIND({node} AS ?d)"),
            2 => "BIND(COALESCE(?b, ?a) AS ?d)".to_owned(),
            3 => "BIND(IRI(STR(?a)) AS ?c)".to_owned(),
            4 => format!("BIND(IF({}, ?a, {node}) AS ?d)", self.condition()),
            _ => "BIND(CONCAT('a', STR(?t)) AS ?u)".to_owned(),
        }
    }

    fn condition(&mut self) -> String {
        let (a, b, x) = (self.pick(NODES), self.pick(NODES), self.pick(NUMBERS));
        let (equality, order) = (self.pick("= = !="), self.pick("= != < <= > >="));
        match self.random.u8(..12) {
            0 => format!("{a} {equality} {b}"),
            1 => format!("{a} {equality} {}", self.node()),
            2 | 3 => format!("{x} {order} {}", self.number()),
            4 => format!("?x {order} ?y"),
            5 => format!("{}BOUND({})", self.pick("! "), self.pick(ANY)),
            6 => format!("{a} IN ({}, {})", self.node(), self.node()),
            7 => format!("STR({a}) {order} STR({b})"),
            8 => format!("sameTerm({a}, {b})"),
            9 => "STRSTARTS(?t, 'a')".to_owned(),
            _ => format!(
                "({} {} {})",
                self.condition(),
                self.pick("&& ||"),
                self.condition()
            ),
        }
    }
}
