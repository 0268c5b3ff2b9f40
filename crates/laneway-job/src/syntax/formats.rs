//! Reads TOML and JSON into the common tree.

use std::collections::HashSet;
use std::fmt;

use serde::de::{Deserializer as _, MapAccess, Visitor};
use serde_json::value::RawValue;
use toml::Spanned;
use toml::de::DeValue;

use super::footprint;
use super::number::Number;
use super::source::{Fault, Source, Span};
use super::tree::{Member, Node, Value};

/// A job nests four deep. The TOML parser has a limit of its own.
const MAX_JSON_DEPTH: usize = 32;

impl Source {
    /// Whether its name or its first character says that it is JSON, and not TOML.
    fn is_json(&self) -> bool {
        let extension = self.path.extension();
        extension.is_some_and(|extension| extension.eq_ignore_ascii_case("json"))
            || self.text.trim_start().starts_with('{')
    }

    /// About the most memory that loading it takes, or else some amount over `most`.
    pub fn footprint(&self, most: u64) -> u64 {
        let costs = if self.is_json() {
            footprint::JSON
        } else {
            footprint::TOML
        };
        costs.of(&self.text, most)
    }

    pub fn parse(&self) -> Result<Node, Fault> {
        self.parse_strictly().map_err(|mut fault| {
            fault
                .cause
                .extend(self.likely_slip(fault.span).map(|slip| format!("; {slip}")));
            fault
        })
    }

    /// Names the slips that a parser's own message would leave a reader puzzling over.
    fn likely_slip(&self, Span(at): Span) -> Option<&'static str> {
        let (before, after) = self.text.split_at(self.text.floor_char_boundary(at));
        let line = [before.rsplit('\n').next()?, after.split('\n').next()?].concat();
        if line.contains(|c: char| !c.is_ascii() && c.is_whitespace() || c == '\u{200b}') {
            Some("this line has a no-break or other unusual space")
        } else if line.contains(['‘', '’', '“', '”']) {
            Some("this line has curly quotes")
        } else if after.starts_with([']', '}']) && before.trim_end().ends_with(',') {
            Some("remove the comma before this")
        } else if after.starts_with("//") || after.starts_with("/*") {
            Some("comments are for TOML jobs, and start with `#`")
        } else if line.starts_with("```") {
            Some("remove the Markdown fence around the job")
        } else if after.starts_with("NaN") || after.starts_with("Infinity") {
            Some("write \"nan\", \"inf\" or \"-inf\", in quotes")
        } else {
            None
        }
    }

    fn parse_strictly(&self) -> Result<Node, Fault> {
        if self.is_json() {
            let root = serde_json::from_str(&self.text)
                .map_err(|error| self.span(error.line(), error.column()).fault(cause(&error)))?;
            return from_json(root, &self.text, 0);
        }
        let root = toml::de::DeTable::parse(&self.text).map_err(|error| {
            let span = Span(error.span().map_or(0, |range| range.start));
            span.fault(format_args!("invalid TOML: {}", error.message()))
        })?;
        from_toml(Spanned::new(root.span(), DeValue::Table(root.into_inner())))
    }
}

/// Frees the parser's tree as it goes, so that the two are never whole at once.
fn from_toml(value: Spanned<DeValue>) -> Result<Node, Fault> {
    let span = Span(value.span().start);
    let too_large = || span.fault("this number is too large");
    let value = match value.into_inner() {
        DeValue::Boolean(value) => Value::Bool(value),
        DeValue::Integer(n) => {
            let n = i128::from_str_radix(n.as_str(), n.radix()).map_err(|_| too_large())?;
            Value::Number(Number::Int(n))
        }
        DeValue::Float(x) => {
            let fits = |value: &f64| !value.is_infinite() || x.as_str().ends_with("inf");
            let x = x.as_str().parse().ok().filter(fits).ok_or_else(too_large)?;
            Value::Number(Number::Float(x))
        }
        DeValue::String(text) => Value::Text(text.into()),
        DeValue::Datetime(date) => Value::Text(date.to_string()),
        DeValue::Array(items) => list(items.into_iter().map(from_toml))?,
        DeValue::Table(table) => {
            let mut members = Vec::with_capacity(table.len());
            for (key, value) in table {
                members.push(Member {
                    key: key.get_ref().to_string(),
                    key_span: Span(key.span().start),
                    node: from_toml(value)?,
                });
            }
            members.sort_by_key(|member| member.key_span.0);
            Value::Table(members)
        }
    };
    Ok(Node { span, value })
}

/// A raw value borrows from `text`, and so its address gives its place.
fn from_json(raw: &RawValue, text: &str, depth: usize) -> Result<Node, Fault> {
    let raw = raw.get();
    let span = Span(raw.as_ptr().addr() - text.as_ptr().addr());
    if depth > MAX_JSON_DEPTH {
        return Err(span.fault(format_args!("values nest over {MAX_JSON_DEPTH} deep")));
    }
    let invalid = |error| span.fault(cause(&error));
    let child = |raw| from_json(raw, text, depth + 1);
    let value = match raw.as_bytes()[0] {
        b'n' => Value::Null,
        b't' | b'f' => Value::Bool(raw == "true"),
        b'"' => Value::Text(serde_json::from_str(raw).map_err(invalid)?),
        b'[' => {
            let items: Vec<_> = serde_json::from_str(raw).map_err(invalid)?;
            list(items.into_iter().map(child))?
        }
        b'{' => {
            let pairs = serde_json::Deserializer::from_str(raw).deserialize_map(Pairs);
            let pairs = pairs.map_err(invalid)?;
            let (mut members, mut seen) = (Vec::with_capacity(pairs.len()), HashSet::new());
            for (key, value) in pairs {
                let (key, node) = (child(key)?, child(value)?);
                let (key_span, key) = (key.span, key.text()?.to_owned());
                if !seen.insert(key.clone()) {
                    return Err(key_span.fault(format_args!("duplicate key {key:?}")));
                }
                members.push(Member {
                    key,
                    key_span,
                    node,
                });
            }
            Value::Table(members)
        }
        _ => {
            Value::Number(Number::parse(raw).ok_or_else(|| span.fault("this number is too large"))?)
        }
    };
    Ok(Node { span, value })
}

/// A list with no spare room, which `collect` would leave.
fn list(items: impl Iterator<Item = Result<Node, Fault>>) -> Result<Value, Fault> {
    let mut nodes = Vec::with_capacity(items.size_hint().0);
    for item in items {
        nodes.push(item?);
    }
    Ok(Value::List(nodes))
}

/// The error without the place that `serde_json` appends.
fn cause(error: &serde_json::Error) -> String {
    let message = error.to_string();
    format!(
        "invalid JSON: {}",
        message.split(" at line ").next().unwrap_or_default()
    )
}

/// Collects an object's members in order, duplicates included.
struct Pairs;

impl<'de> Visitor<'de> for Pairs {
    type Value = Vec<(&'de RawValue, &'de RawValue)>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        std::iter::from_fn(|| map.next_entry().transpose()).collect()
    }
}
