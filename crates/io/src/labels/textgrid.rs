//! Praat TextGrids, long and short.
//!
//! Both forms are the same series of numbers and quoted texts. The long one adds names and
//! bracketed indices between them, which carry no information.

use super::numbers::parse_number;
use super::rows::count_line_ends;
use super::{ParseError, Parsed, Segment, excerpt, position_of};
use crate::WarningKind;

pub(super) fn is_textgrid(text: &str) -> bool {
    let first_line = text.trim_start().split(['\r', '\n']).next().unwrap_or("");
    first_line.contains("\"ooTextFile") && first_line.starts_with(['F', 'f', '"'])
}

struct Tier {
    name: String,
    has_intervals: bool,
    /// Unlabelled intervals are the gaps, and are left out.
    segments: Vec<Segment>,
}

pub(super) fn parse(text: &str, wanted: Option<&str>) -> Result<Parsed, ParseError> {
    let mut tiers = read_tiers(&mut Tokens {
        rest: text,
        line: 1,
    })?;
    if let Some(wanted) = wanted {
        let names: Vec<&str> = tiers.iter().map(|tier| tier.name.as_str()).collect();
        let chosen = position_of(wanted, &names)?;
        return Ok(Parsed {
            segments: tiers.swap_remove(chosen).segments,
            warnings: Vec::new(),
        });
    }
    tiers.retain(|tier| !tier.segments.is_empty());
    if tiers.iter().any(|tier| tier.has_intervals) {
        tiers.retain(|tier| tier.has_intervals);
    }
    let mut tiers = tiers.into_iter();
    let Some(Tier {
        name: chosen,
        segments,
        ..
    }) = tiers.next()
    else {
        return Ok(Parsed::default());
    };
    let others: Vec<String> = tiers.map(|tier| tier.name).collect();
    Ok(Parsed {
        segments,
        warnings: Vec::from_iter(
            (!others.is_empty()).then_some(WarningKind::OtherLabels { chosen, others }),
        ),
    })
}

fn read_tiers(tokens: &mut Tokens<'_>) -> Result<Vec<Tier>, ParseError> {
    tokens.text("the file type")?;
    let class = tokens.text("the object class")?;
    if class != "TextGrid" {
        return Err(ParseError::malformed(
            tokens.line,
            format!("a Praat {}, not a TextGrid", excerpt(&class)),
        ));
    }
    tokens.number("the start time")?;
    tokens.number("the end time")?;
    let count = if tokens.rest.trim_end().ends_with("<absent>") {
        0
    } else {
        tokens.count("the number of tiers")?
    };
    let mut tiers = Vec::new();
    for _ in 0..count {
        tiers.push(read_tier(tokens)?);
    }
    match tokens.next()? {
        None => Ok(tiers),
        Some(_) => Err(ParseError::malformed(
            tokens.line,
            "there is more here than the sizes above allow",
        )),
    }
}

fn read_tier(tokens: &mut Tokens<'_>) -> Result<Tier, ParseError> {
    let has_intervals = match tokens.text("a tier's class")?.as_str() {
        "IntervalTier" => true,
        "TextTier" => false,
        other => {
            return Err(ParseError::malformed(
                tokens.line,
                format!("{} is not a kind of tier", excerpt(other)),
            ));
        }
    };
    let name = tokens.text("the tier's name")?;
    tokens.number("the tier's start")?;
    tokens.number("the tier's end")?;
    let mut segments = Vec::new();
    for _ in 0..tokens.count("the tier's size")? {
        let start = tokens.number("a time")?;
        let line = Some(tokens.line);
        let end = if has_intervals {
            tokens.number("an end time")?
        } else {
            start
        };
        let label = tokens.text("a label")?;
        if !(has_intervals && label.is_empty()) {
            segments.push(Segment {
                line,
                ..Segment::new(start, end, label)
            });
        }
    }
    Ok(Tier {
        name,
        has_intervals,
        segments,
    })
}

enum Token {
    Number(f64),
    Text(String),
}

struct Tokens<'a> {
    rest: &'a str,
    line: usize,
}

impl<'a> Tokens<'a> {
    fn number(&mut self, what: &str) -> Result<f64, ParseError> {
        match self.next()? {
            Some(Token::Number(number)) => Ok(number),
            found => Err(self.unexpected(what, found)),
        }
    }

    fn count(&mut self, what: &str) -> Result<usize, ParseError> {
        match self.number(what)? {
            count if count >= 0.0 && count.fract() == 0.0 => Ok(count as usize),
            other => Err(self.unexpected(what, Some(Token::Number(other)))),
        }
    }

    fn text(&mut self, what: &str) -> Result<String, ParseError> {
        match self.next()? {
            Some(Token::Text(text)) => Ok(text),
            found => Err(self.unexpected(what, found)),
        }
    }

    fn unexpected(&self, what: &str, found: Option<Token>) -> ParseError {
        let found = match found {
            Some(Token::Number(number)) => number.to_string(),
            Some(Token::Text(text)) => excerpt(&text),
            None => "the end of the file".into(),
        };
        ParseError::malformed(self.line, format!("expected {what}, found {found}"))
    }

    fn next(&mut self) -> Result<Option<Token>, ParseError> {
        let is_gap = |c: char| c.is_whitespace() || c == '=';
        loop {
            self.take_until(|c| !is_gap(c));
            match self.rest.chars().next() {
                None => return Ok(None),
                Some('"') => return self.quoted().map(|text| Some(Token::Text(text))),
                Some('!') => self.take_until(|c| c == '\n' || c == '\r'),
                Some('[') => self.take_until(|c| c == ']' || c == '\n' || c == '\r'),
                Some('0'..='9' | '-' | '+' | '.') => {
                    let word = self.take_until(is_gap);
                    let not_number = || {
                        ParseError::malformed(
                            self.line,
                            format!("{} is not a number", excerpt(word)),
                        )
                    };
                    return parse_number(word)
                        .map(|number| Some(Token::Number(number)))
                        .ok_or_else(not_number);
                }
                Some(_) => self.take_until(is_gap),
            };
        }
    }

    /// A text in quotes, within which a quote is doubled.
    fn quoted(&mut self) -> Result<String, ParseError> {
        let line = self.line;
        let mut pieces = Vec::new();
        while let Some(inside) = self.rest.strip_prefix('"') {
            self.rest = inside;
            pieces.push(self.take_until(|c| c == '"'));
            let unclosed = || ParseError::malformed(line, "a quotation mark is never closed");
            self.rest = self.rest.strip_prefix('"').ok_or_else(unclosed)?;
        }
        Ok(pieces.join("\"").trim().replace("\r\n", "\n"))
    }

    fn take_until(&mut self, stop: impl Fn(char) -> bool) -> &'a str {
        let (taken, rest) = self
            .rest
            .split_at(self.rest.find(stop).unwrap_or(self.rest.len()));
        self.rest = rest;
        self.line += count_line_ends(taken);
        taken
    }
}
