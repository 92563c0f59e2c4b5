//! Translates XPath's regular expressions into the syntax of the `regex` crate, which matches in
//! linear time.

use std::fmt::Write;
use std::iter::Peekable;
use std::str::Chars;

type Result<T> = std::result::Result<T, String>;

const MAX_NESTING: usize = 100;
const SPACE: &str = r"\x20\t\n\r";
const NOT_WORD: &str = r"\p{P}\p{Z}\p{C}";
/// The characters that may start an XML name, and the further ones that may continue it.
const NAME_START: &str = r":A-Z_a-z\xC0-\xD6\xD8-\xF6\xF8-\x{2FF}\x{370}-\x{37D}\x{37F}-\x{1FFF}\x{200C}\x{200D}\x{2070}-\x{218F}\x{2C00}-\x{2FEF}\x{3001}-\x{D7FF}\x{F900}-\x{FDCF}\x{FDF0}-\x{FFFD}\x{10000}-\x{EFFFF}";
const NAME_REST: &str = r"\-.0-9\xB7\x{300}-\x{36F}\x{203F}\x{2040}";
const CATEGORIES: &str = "L Lu Ll Lt Lm Lo M Mn Mc Me N Nd Nl No P Pc Pd Ps Pe Pi Pf Po Z Zs Zl Zp \
    S Sm Sc Sk So C Cc Cf Co Cn";

pub struct Translation {
    pub pattern: String,
    pub has_back_references: bool,
}

struct Translator<'a> {
    rest: Peekable<Chars<'a>>,
    flags: &'a str,
    translation: Translation,
    /// For each open group, its number if it captures.
    open: Vec<Option<usize>>,
    groups: usize,
}

enum Escape {
    Character(char),
    Class(String),
}

pub fn translate(pattern: &str, flags: &str) -> Result<Translation> {
    if let Some(flag) = flags.chars().find(|flag| !"smixq".contains(*flag)) {
        return Err(format!("{flag:?} is not one of the flags s, m, i, x and q"));
    }
    // Other stores accept this too, and in XPath it can mean nothing else.
    if let Some(rest) = pattern
        .strip_prefix("(?i)")
        .filter(|_| !flags.contains(['q', 'i']))
    {
        return translate(rest, &format!("{flags}i"));
    }
    let modes = ["i", "m"].into_iter().filter(|flag| flags.contains(flag));
    let start = String::from_iter(modes.map(|flag| format!("(?{flag})")));
    let mut translator = Translator {
        rest: pattern.chars().peekable(),
        flags,
        translation: Translation {
            pattern: start,
            has_back_references: false,
        },
        open: Vec::new(),
        groups: 0,
    };
    match flags.contains('q') {
        true => translator
            .translation
            .pattern
            .extend(pattern.chars().map(literal)),
        false => translator.run()?,
    }
    Ok(translator.translation)
}

impl Translator<'_> {
    fn run(&mut self) -> Result<()> {
        let mut can_repeat = false;
        while let Some(character) = self.next_outside_class() {
            let piece = match character {
                '*' | '+' | '?' | '{' if !can_repeat => {
                    return Err(format!(
                        "{character:?} has nothing to repeat; write \\{character} for the character"
                    ));
                }
                '*' | '+' | '?' | '{' => self.quantifier(character)?,
                '(' => self.open_group()?.to_owned(),
                ')' => self
                    .open
                    .pop()
                    .map(|_| ")".to_owned())
                    .ok_or("a ')' closes no group")?,
                '|' => "|".to_owned(),
                '^' | '$' => format!("(?:{character})"),
                '.' if self.flags.contains('s') => "(?s:.)".to_owned(),
                '.' => r"[^\n\r]".to_owned(),
                '[' => self.class(0)?,
                ']' | '}' => {
                    return Err(format!(
                        "write \\{character} for the character {character:?}"
                    ));
                }
                '\\' if matches!(self.rest.peek(), Some('1'..='9')) => self.back_reference()?,
                // XPath has no word boundaries, but most other stores do.
                '\\' if let Some(letter) = self.rest.next_if(|next| "bB".contains(*next)) => {
                    format!("(?:\\{letter})")
                }
                '\\' => match self.escape()? {
                    Escape::Character(character) => literal(character),
                    // A category keeps its case even when case is ignored.
                    Escape::Class(class) => format!("(?-i:{class})"),
                },
                other => literal(other),
            };
            can_repeat = !"*+?{(|".contains(character);
            self.translation.pattern.push_str(&piece);
        }
        self.open
            .is_empty()
            .then_some(())
            .ok_or_else(|| "a '(' is not closed".to_owned())
    }

    fn next_outside_class(&mut self) -> Option<char> {
        let skips_spaces = self.flags.contains('x');
        self.rest
            .find(|character| !(skips_spaces && " \t\n\r".contains(*character)))
    }

    fn quantifier(&mut self, first: char) -> Result<String> {
        let mut quantifier = String::from(first);
        if first == '{' {
            let malformed = "a count must look like {2}, {2,} or {2,5}";
            while !quantifier.ends_with('}') {
                quantifier.push(self.next_outside_class().ok_or(malformed)?);
            }
            let counts = &quantifier[1..quantifier.len() - 1];
            let (min, max) = counts.split_once(',').unwrap_or((counts, ""));
            let count = |text: &str| text.parse::<u32>().ok().filter(|_| !text.starts_with('+'));
            let min = count(min).ok_or(malformed)?;
            if !max.is_empty() && count(max).is_none_or(|max| max < min) {
                return Err(malformed.to_owned());
            }
        }
        quantifier.extend(self.rest.next_if_eq(&'?'));
        Ok(quantifier)
    }

    fn open_group(&mut self) -> Result<&'static str> {
        if self.open.len() == MAX_NESTING {
            return Err(format!("groups are limited to {MAX_NESTING} levels"));
        } else if self.rest.next_if_eq(&'?').is_none() {
            self.groups += 1;
            self.open.push(Some(self.groups));
            return Ok("(");
        }
        self.open.push(None);
        let unknown = "XPath has no lookaround and no inline flags; pass flags such as \"i\" as the last argument";
        self.rest
            .next_if_eq(&':')
            .map(|_| "(?:")
            .ok_or_else(|| unknown.to_owned())
    }

    fn back_reference(&mut self) -> Result<String> {
        let mut number = 0;
        while let Some(digit) = self.rest.peek().and_then(|digit| digit.to_digit(10))
            && (number == 0 || number * 10 + digit as usize <= self.groups)
        {
            number = number * 10 + digit as usize;
            self.rest.next();
        }
        if number > self.groups || self.open.contains(&Some(number)) {
            return Err(format!("\\{number} refers to no group that ends before it"));
        }
        self.translation.has_back_references = true;
        // A group that took no part in the match stands for the empty text.
        Ok(format!("(?:(?({number})\\{number}|))"))
    }

    /// Reads a class, after its opening bracket.
    fn class(&mut self, depth: usize) -> Result<String> {
        let unclosed = "a '[' is not closed";
        let negation = self.rest.next_if_eq(&'^').map_or("", |_| "^");
        let mut members = String::new();
        loop {
            let first = match self.rest.next().ok_or(unclosed)? {
                ']' if members.is_empty() => return Err("a class is empty".to_owned()),
                ']' => return Ok(format!("[{negation}{members}]")),
                '-' if !members.is_empty()
                    && depth < MAX_NESTING
                    && self.rest.next_if_eq(&'[').is_some() =>
                {
                    let subtracted = self.class(depth + 1)?;
                    self.rest.next_if_eq(&']').ok_or(unclosed)?;
                    return Ok(format!("[[{negation}{members}]--{subtracted}]"));
                }
                '[' => return Err("within a class, write \\[ for the character '['".to_owned()),
                '\\' => self.escape()?,
                other => Escape::Character(other),
            };
            match first {
                Escape::Class(class) => members.push_str(&class),
                Escape::Character(first) => members.push_str(&self.range_from(first)?),
            }
        }
    }

    fn range_from(&mut self, first: char) -> Result<String> {
        let mut ahead = self.rest.clone();
        let last = match (ahead.next(), ahead.next()) {
            (Some('-'), Some(last)) if !"[]".contains(last) => last,
            _ => return Ok(literal(first)),
        };
        self.rest = ahead;
        match if last == '\\' {
            self.escape()?
        } else {
            Escape::Character(last)
        } {
            Escape::Character(last) if first <= last => {
                Ok(format!("{}-{}", literal(first), literal(last)))
            }
            _ => Err(format!(
                "the range from {first:?} does not end with a later character"
            )),
        }
    }

    /// Reads an escape, after its backslash.
    fn escape(&mut self) -> Result<Escape> {
        let letter = self.rest.next().ok_or("it ends with a backslash")?;
        let members = match letter {
            'n' => return Ok(Escape::Character('\n')),
            'r' => return Ok(Escape::Character('\r')),
            't' => return Ok(Escape::Character('\t')),
            _ if r"\|.?*+(){}-[]^$".contains(letter) => return Ok(Escape::Character(letter)),
            's' | 'S' => SPACE.to_owned(),
            'd' | 'D' => r"\p{Nd}".to_owned(),
            'w' | 'W' => format!("[^{NOT_WORD}]"),
            'i' | 'I' => NAME_START.to_owned(),
            'c' | 'C' => format!("{NAME_START}{NAME_REST}"),
            'p' | 'P' => self.property()?,
            _ => return Err(format!("XPath has no escape \\{letter}")),
        };
        Ok(Escape::Class(format!(
            "[{}{members}]",
            if letter.is_uppercase() { "^" } else { "" }
        )))
    }

    fn property(&mut self) -> Result<String> {
        self.rest
            .next_if_eq(&'{')
            .ok_or(r"\p must be followed by a name in braces")?;
        let name = String::from_iter(std::iter::from_fn(|| {
            self.rest.next_if(|next| *next != '}')
        }));
        self.rest.next().ok_or(r"a \p{ is not closed")?;
        match name.strip_prefix("Is") {
            Some(block) => block_range(block),
            None => CATEGORIES
                .split(' ')
                .any(|known| known == name)
                .then(|| format!(r"\p{{{name}}}")),
        }
        .ok_or_else(|| {
            format!("{name} is no Unicode category, such as Lu, or block, such as IsCyrillic")
        })
    }
}

fn block_range(name: &str) -> Option<String> {
    // XML Schema 1.0 knows this block by an older name.
    let name = if name == "Greek" {
        "GreekandCoptic"
    } else {
        name
    };
    // Every block starts at a multiple of 16.
    let starts = (0..=u32::from(char::MAX))
        .step_by(16)
        .filter_map(char::from_u32);
    let mut blocks = starts.filter_map(unicode_blocks::find_unicode_block);
    let block = blocks.find(|block| {
        block
            .name()
            .chars()
            .filter(|letter| *letter != ' ')
            .eq(name.chars())
    })?;
    Some(format!(
        r"\x{{{:X}}}-\x{{{:X}}}",
        block.start(),
        block.end()
    ))
}

fn literal(character: char) -> String {
    let mut text = String::new();
    match character.is_alphanumeric() {
        true => text.push(character),
        false => write!(text, r"\x{{{:X}}}", u32::from(character)).unwrap_or_default(),
    }
    text
}
