//! Finds the paths in a run of tokens. Unlike a syntax tree, tokens show those inside macros too.

use proc_macro2::{Delimiter, TokenStream, TokenTree};

/// A path such as `crate::pool::Worker`. That of a glob import ends with `*`.
#[derive(Clone)]
pub struct Mention {
    pub segments: Vec<String>,
    /// The name after `as`.
    pub rename: Option<String>,
    pub line: usize,
}

/// Every path of two segments or more, with `a::{b, c}` as `a::b` and `a::c`.
pub fn mentions(tokens: TokenStream) -> Vec<Mention> {
    let mut found = Vec::new();
    scan(tokens, &[], &mut found);
    found
}

fn scan(tokens: TokenStream, prefix: &[String], found: &mut Vec<Mention>) {
    let tokens: Vec<_> = tokens.into_iter().collect();
    let mut rest = &tokens[..];
    while let [first, others @ ..] = rest {
        rest = match first {
            TokenTree::Group(group) => {
                scan(group.stream(), prefix, found);
                others
            }
            TokenTree::Ident(_) => path(rest, prefix.to_vec(), found),
            _ if is(first, '*') && !prefix.is_empty() => path(rest, prefix.to_vec(), found),
            _ => others,
        };
    }
}

/// Reads the path that `tokens` begin with, and returns what follows it.
fn path<'a>(
    mut tokens: &'a [TokenTree],
    mut segments: Vec<String>,
    found: &mut Vec<Mention>,
) -> &'a [TokenTree] {
    let line = tokens[0].span().start().line;
    loop {
        segments.push(tokens[0].to_string());
        tokens = &tokens[1..];
        match tokens {
            [a, b, next, rest @ ..] if is(a, ':') && is(b, ':') => match next {
                TokenTree::Group(group) if group.delimiter() == Delimiter::Brace => {
                    scan(group.stream(), &segments, found);
                    return rest;
                }
                TokenTree::Ident(_) => tokens = &tokens[2..],
                _ if is(next, '*') => tokens = &tokens[2..],
                _ => break,
            },
            _ => break,
        }
    }
    let mut rename = None;
    if let [TokenTree::Ident(keyword), TokenTree::Ident(name), rest @ ..] = tokens
        && keyword == "as"
        && rest.first().is_none_or(|next| !is(next, ':'))
    {
        (rename, tokens) = (Some(name.to_string()), rest);
    }
    if segments.len() > 1 {
        found.push(Mention {
            segments,
            rename,
            line,
        });
    }
    tokens
}

fn is(token: &TokenTree, symbol: char) -> bool {
    matches!(token, TokenTree::Punct(punct) if punct.as_char() == symbol)
}
