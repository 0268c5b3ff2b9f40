//! Prints the public API that a rustdoc JSON file describes, one item a line.
//!
//! The `public-api` crate finds the items. This leaves out what says nothing about the crate, or
//! would change with the toolchain.

use std::collections::HashSet;
use std::error::Error;
use std::path::PathBuf;

use public_api::PublicItem;

/// Markers that stable code cannot name.
const UNSTABLE: [&str; 3] = ["Freeze", "StructuralPartialEq", "UnsafeUnpin"];

fn main() -> Result<(), Box<dyn Error>> {
    let json = PathBuf::from(std::env::args_os().nth(1).ok_or("usage: api-lister JSON")?);
    let own_crate = json.file_stem().unwrap_or_default().to_string_lossy();
    let api = public_api::Builder::from_rustdoc_json(&json)
        .omit_blanket_impls(true)
        .build()?;

    let trait_impls: HashSet<_> = api
        .items()
        .filter(|item| TraitImpl::parse(&item.to_string()).is_some())
        .map(PublicItem::id)
        .collect();

    // Neighbouring impls for one type share a line.
    let mut open: Option<TraitImpl> = None;
    for item in api.items() {
        let line = shorten(&item.to_string(), &own_crate);
        let in_trait_impl = item.parent_id().is_some_and(|id| trait_impls.contains(&id));
        if in_trait_impl && !line.starts_with("pub type") {
            continue;
        }
        match (TraitImpl::parse(&line), &mut open) {
            (Some(next), _) if UNSTABLE.contains(&next.traits.trim_start_matches('!')) => {}
            (Some(next), Some(open)) if (&next.head, &next.tail) == (&open.head, &open.tail) => {
                open.traits = format!("{} + {}", open.traits, next.traits);
            }
            (next, _) => {
                open.inspect(TraitImpl::print);
                if next.is_none() {
                    println!("{line}");
                }
                open = next;
            }
        }
    }
    open.inspect(TraitImpl::print);
    Ok(())
}

/// `{head} {traits} for {tail}`.
struct TraitImpl {
    head: String,
    traits: String,
    tail: String,
}

impl TraitImpl {
    fn parse(line: &str) -> Option<Self> {
        let (before, tail) = line.split_once(" for ")?;
        let mut depth = 0;
        let (head, traits) = before.split_once(|letter| {
            depth += i32::from(letter == '<') - i32::from(letter == '>');
            letter == ' ' && depth <= 0
        })?;
        head.starts_with("impl").then(|| Self {
            head: head.into(),
            traits: traits.into(),
            tail: tail.into(),
        })
    }

    fn print(&self) {
        println!("{} {} for {}", self.head, self.traits, self.tail);
    }
}

/// Drops the modules from other crates' paths. They are often private, and items move between them.
fn shorten(line: &str, own_crate: &str) -> String {
    let in_path = |letter: char| letter.is_alphanumeric() || "_:".contains(letter);
    line.split_inclusive(|letter| !in_path(letter))
        .map(|word| match word.split("::").collect::<Vec<_>>()[..] {
            ["core" | "alloc" | "std", "io", .., name] => format!("io::{name}"),
            ["core" | "alloc" | "std", .., name] => name.into(),
            [from, .., name] if from != own_crate => format!("{from}::{name}"),
            _ => word.into(),
        })
        .collect()
}
