//! Follows paths to the modules that they lead into.

use std::collections::{BTreeMap, BTreeSet};

use crate::modules::{Crate, ModuleId, ROOT};
use crate::paths::Mention;

/// For each pair of siblings of which the first imports the second, one place where it does.
pub type Imports = BTreeMap<(ModuleId, ModuleId), String>;

pub fn imports(krate: &Crate) -> Imports {
    let mut imports = Imports::new();
    for (id, module) in krate.modules.iter().enumerate() {
        for (file, mention) in &module.mentions {
            let mut walk = Walk {
                krate,
                entered: Vec::new(),
                open: BTreeSet::new(),
            };
            walk.path(id, &mention.segments);
            for entered in walk.entered {
                let mut pairs = krate.ancestry(id).into_iter().zip(krate.ancestry(entered));
                if let Some(siblings) = pairs.find(|(from, to)| from != to) {
                    imports.entry(siblings).or_insert_with(|| {
                        let path = mention.segments.join("::");
                        format!("{}:{}: {path}", file.display(), mention.line)
                    });
                }
            }
        }
    }
    imports
}

enum Target {
    Module(ModuleId),
    /// Any other item, of this crate or another.
    Item,
}

/// The resolution of one path.
struct Walk<'a> {
    krate: &'a Crate,
    /// The modules on the way, and those from which they re-export what the path names.
    entered: Vec<ModuleId>,
    /// The lookups under way, since globs may import each other.
    open: BTreeSet<(ModuleId, &'a str)>,
}

impl<'a> Walk<'a> {
    fn path(&mut self, mut at: ModuleId, segments: &'a [String]) -> Target {
        for segment in segments {
            at = match segment.as_str() {
                "crate" => ROOT,
                "self" | "*" => at,
                "super" => self.krate.modules[at].parent.unwrap_or(ROOT),
                name => match self.look_up(at, name) {
                    Some(Target::Module(next)) => next,
                    _ => return Target::Item,
                },
            };
            self.entered.push(at);
        }
        Target::Module(at)
    }

    fn look_up(&mut self, at: ModuleId, name: &'a str) -> Option<Target> {
        let module = &self.krate.modules[at];
        if let Some(&child) = module.children.get(name) {
            return Some(Target::Module(child));
        }
        if module.items.contains(name) {
            return Some(Target::Item);
        }
        if !self.open.insert((at, name)) {
            return None;
        }
        let named = |name| module.uses.iter().filter(move |it| bound_name(it) == name);
        // There are several if they are for different systems.
        let mut target = None;
        for import in named(name) {
            target = Some(self.path(at, &import.segments));
        }
        let target = target.or_else(|| named("*").find_map(|glob| self.through(at, glob, name)));
        self.open.remove(&(at, name));
        target
    }

    fn through(&mut self, at: ModuleId, glob: &'a Mention, name: &'a str) -> Option<Target> {
        let entered = self.entered.len();
        let target = match self.path(at, &glob.segments) {
            Target::Module(source) => self.look_up(source, name),
            Target::Item => None,
        };
        if target.is_none() {
            self.entered.truncate(entered);
        }
        target
    }
}

/// The name that a `use` brings into scope.
fn bound_name(import: &Mention) -> &str {
    let mut names = import.rename.iter().chain(import.segments.iter().rev());
    names
        .find(|&name| name != "self")
        .map_or("", String::as_str)
}
