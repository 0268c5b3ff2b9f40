//! One tree for TOML and JSON alike, in which every value knows its place.

use std::fmt::Display;

use super::number::Number;
use super::source::{Fault, Span};
use super::suggest::unknown;

pub struct Node {
    pub span: Span,
    pub value: Value,
}

pub enum Value {
    Null,
    Bool(bool),
    Number(Number),
    Text(String),
    List(Vec<Node>),
    /// In the file's order.
    Table(Vec<Member>),
}

pub struct Member {
    pub key: String,
    pub key_span: Span,
    pub node: Node,
}

impl Node {
    pub fn fault(&self, cause: impl Display) -> Fault {
        self.span.fault(cause)
    }

    /// The fault of a value that is of the wrong kind.
    pub fn expected(&self, what: &str) -> Fault {
        let found = match &self.value {
            Value::Null => "null".into(),
            Value::Bool(value) => value.to_string(),
            Value::Number(value) => value.to_string(),
            Value::Text(_) => "a string".into(),
            Value::List(_) => "a list".into(),
            Value::Table(_) => "a table".into(),
        };
        self.fault(format_args!("expected {what}, found {found}"))
    }

    pub fn boolean(&self) -> Result<bool, Fault> {
        match self.value {
            Value::Bool(value) => Ok(value),
            _ => Err(self.expected("true or false")),
        }
    }

    pub fn text(&self) -> Result<&str, Fault> {
        match &self.value {
            Value::Text(text) => Ok(text),
            _ => Err(self.expected("a string")),
        }
    }

    /// A whole number that is not negative.
    pub fn count(&self) -> Result<usize, Fault> {
        let whole = match self.value {
            Value::Number(number) => number.whole().filter(|&whole| whole >= 0),
            _ => None,
        };
        let whole = whole.ok_or_else(|| self.expected("a whole number, 0 or more"))?;
        Ok(whole.try_into().unwrap_or(usize::MAX))
    }

    /// The items of a list. A lone value stands for a list of one.
    pub fn items(&self) -> &[Node] {
        match &self.value {
            Value::List(items) => items,
            _ => std::slice::from_ref(self),
        }
    }

    pub fn members(&self) -> Result<&[Member], Fault> {
        match &self.value {
            Value::Table(members) => Ok(members),
            _ => Err(self.expected("a table")),
        }
    }

    /// The values of a table's `keys`. Any other key is a fault, and null counts as absent.
    pub fn fields<const N: usize>(&self, keys: [&str; N]) -> Result<[Option<&Node>; N], Fault> {
        let mut fields = [None; N];
        for Member {
            key,
            key_span,
            node,
        } in self.members()?
        {
            let index = keys.iter().position(|known| known == key);
            let index = index.ok_or_else(|| key_span.fault(unknown("key", key, keys)))?;
            fields[index] = (!matches!(node.value, Value::Null)).then_some(node);
        }
        Ok(fields)
    }
}
