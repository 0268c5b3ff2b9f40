//! Pairs each `.macro`, `.rep` or `.if` with its end, so that skipping a block costs nothing.

use super::{Directive, Symbols, TokenKind, Unit};
use crate::asm::error::{Error, Result};
use crate::source_map::Span;

struct Open {
    /// The line that opened or last continued the block.
    line: usize,
    span: Span,
    directive: Directive,
    end: (Directive, &'static str),
}

fn end_of(directive: Directive) -> Option<(Directive, &'static str)> {
    Some(match directive {
        Directive::Macro => (Directive::EndMacro, ".endm"),
        Directive::Function => (Directive::EndFunction, ".endf"),
        Directive::Repeat => (Directive::EndLoop, ".endr"),
        Directive::ForEach => (Directive::EndLoop, ".endfor"),
        Directive::Local => (Directive::EndLocal, ".endloc"),
        Directive::If | Directive::IfSet | Directive::ElseIf | Directive::Else => {
            (Directive::EndIf, ".endif")
        }
        _ => return None,
    })
}

pub(super) fn pair(unit: &mut Unit, symbols: &Symbols) -> Result<()> {
    let mut open: Vec<Open> = Vec::new();
    for line in 0..unit.lines.len() {
        let token = unit.tokens[unit.lines[line].tokens.start as usize];
        let TokenKind::Dotted(name) = token.kind else {
            continue;
        };
        let Some(directive) = symbols.keyword(name).directive else {
            continue;
        };
        let span = unit.span(&token);

        let continues = matches!(directive, Directive::ElseIf | Directive::Else);
        if continues || directive.ends_block() {
            let name = symbols.name(name);
            let Some(block) = open.pop() else {
                return Err(
                    Error::new(span, format!("`{name}` has no block to belong to")).fatal(),
                );
            };
            let ends = if continues {
                Directive::EndIf
            } else {
                directive
            };
            if block.end.0 != ends || (continues && block.directive == Directive::Else) {
                let message = format!("expected `{}`, found `{name}`", block.end.1);
                return Err(Error::new(span, message)
                    .related(block.span, "to end this")
                    .fatal());
            }
            unit.lines[block.line].partner = line as u32;
        }
        if let Some(end) = end_of(directive) {
            open.push(Open {
                line,
                span,
                directive,
                end,
            });
        }
    }
    match open.pop() {
        Some(Open { span, end, .. }) => {
            Err(Error::new(span, format!("this block has no `{}`", end.1)).fatal())
        }
        None => Ok(()),
    }
}
