//! Reads a crate's tree of modules, with the names that each defines and the paths that it mentions.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use quote::ToTokens;
use syn::parse::{ParseStream, Parser};
use syn::punctuated::Punctuated;
use syn::{Attribute, Expr, Item, ItemMod, Lit, Meta, Token};

use crate::paths::{Mention, mentions};

/// A place in [`Crate::modules`].
pub type ModuleId = usize;
pub const ROOT: ModuleId = 0;

#[derive(Default)]
pub struct Module {
    pub name: String,
    pub parent: Option<ModuleId>,
    pub children: BTreeMap<String, ModuleId>,
    /// Whether it has a folder of its own.
    pub is_folder: bool,
    /// The names of its own items.
    pub items: BTreeSet<String>,
    /// The paths of its `use` items.
    pub uses: Vec<Mention>,
    /// All the paths in it, each with its file.
    pub mentions: Vec<(PathBuf, Mention)>,
}

pub struct Crate {
    pub modules: Vec<Module>,
}

/// Where some items were read, and where the files of the modules among them are.
struct Source<'a> {
    file: &'a Path,
    folder: &'a Path,
    is_inline: bool,
}

impl Crate {
    pub fn read(root: &Path) -> Result<Self, String> {
        let modules = vec![Module::default()];
        let mut krate = Self { modules };
        krate.read_file(ROOT, root, folder_of(root))?;
        Ok(krate)
    }

    /// The modules from the root down to `id`.
    pub fn ancestry(&self, id: ModuleId) -> Vec<ModuleId> {
        let mut line: Vec<_> =
            std::iter::successors(Some(id), |&id| self.modules[id].parent).collect();
        line.reverse();
        line
    }

    /// A name such as `pool::worker`.
    pub fn name(&self, id: ModuleId) -> String {
        let line = self.ancestry(id);
        let names: Vec<_> = line[1..]
            .iter()
            .map(|&id| &*self.modules[id].name)
            .collect();
        names.join("::")
    }

    fn read_file(&mut self, id: ModuleId, file: &Path, folder: &Path) -> Result<(), String> {
        let in_file = |error: &dyn std::fmt::Display| format!("{}: {error}", file.display());
        let text = fs::read_to_string(file).map_err(|error| in_file(&error))?;
        let syntax = syn::parse_file(&text).map_err(|error| in_file(&error))?;
        if is_left_out(&syntax.attrs) {
            return Ok(());
        }
        self.add_items(
            id,
            &syntax.items,
            &Source {
                file,
                folder,
                is_inline: false,
            },
        )
    }

    fn add_items(&mut self, id: ModuleId, items: &[Item], source: &Source) -> Result<(), String> {
        for item in items.iter().filter(|item| !is_left_out(&attributes(item))) {
            if let Item::Mod(child) = item {
                self.add_child(id, child, source)?;
                continue;
            }
            let module = &mut self.modules[id];
            let found = mentions(item.to_token_stream());
            if matches!(item, Item::Use(_)) {
                module.uses.extend(found.iter().cloned());
            }
            module.items.extend(name_of(item));
            let located = found.into_iter().map(|it| (source.file.to_owned(), it));
            module.mentions.extend(located);
        }
        Ok(())
    }

    fn add_child(
        &mut self,
        parent: ModuleId,
        item: &ItemMod,
        source: &Source,
    ) -> Result<(), String> {
        let name = item.ident.to_string();
        let folder = &source.folder.join(name.trim_start_matches("r#"));
        // Modules of one name, for different systems, count as one.
        let next = self.modules.len();
        let id = *self.modules[parent]
            .children
            .entry(name.clone())
            .or_insert(next);
        if id == next {
            self.modules.push(Module {
                name,
                parent: Some(parent),
                is_folder: folder.is_dir(),
                ..Module::default()
            });
        }
        if let Some((_, items)) = &item.content {
            return self.add_items(
                id,
                items,
                &Source {
                    file: source.file,
                    folder,
                    is_inline: true,
                },
            );
        }
        if let Some(path) = path_attribute(&item.attrs) {
            let base = if source.is_inline {
                source.folder
            } else {
                folder_of(source.file)
            };
            let file = base.join(path);
            return self.read_file(id, &file, folder_of(&file));
        }
        let inside = Some(folder.join("mod.rs")).filter(|file| file.is_file());
        self.read_file(id, &inside.unwrap_or(folder.with_extension("rs")), folder)
    }
}

fn folder_of(file: &Path) -> &Path {
    file.parent().unwrap_or(file)
}

fn name_of(item: &Item) -> Option<String> {
    let name = match item {
        Item::Const(item) => &item.ident,
        Item::Enum(item) => &item.ident,
        Item::Fn(item) => &item.sig.ident,
        Item::Macro(item) => item.ident.as_ref()?,
        Item::Static(item) => &item.ident,
        Item::Struct(item) => &item.ident,
        Item::Trait(item) => &item.ident,
        Item::Type(item) => &item.ident,
        Item::Union(item) => &item.ident,
        _ => return None,
    };
    Some(name.to_string())
}

fn attributes(item: &Item) -> Vec<Attribute> {
    let leading = |input: ParseStream| {
        let attributes = input.call(Attribute::parse_outer)?;
        input.parse::<proc_macro2::TokenStream>()?;
        Ok(attributes)
    };
    leading.parse2(item.to_token_stream()).unwrap_or_default()
}

fn path_attribute(attributes: &[Attribute]) -> Option<String> {
    let attribute = attributes.iter().find(|it| it.path().is_ident("path"))?;
    match &attribute.meta.require_name_value().ok()?.value {
        Expr::Lit(syn::ExprLit {
            lit: Lit::Str(path),
            ..
        }) => Some(path.value()),
        _ => None,
    }
}

/// Whether an item exists only for tests or for rustdoc.
fn is_left_out(attributes: &[Attribute]) -> bool {
    let conditions = attributes.iter().filter(|it| it.path().is_ident("cfg"));
    conditions
        .filter_map(|it| it.parse_args().ok())
        .any(|it| is_test_only(&it))
}

fn is_test_only(condition: &Meta) -> bool {
    let Meta::List(list) = condition else {
        return ["test", "doc", "doctest"]
            .iter()
            .any(|name| condition.path().is_ident(name));
    };
    let parts = list.parse_args_with(Punctuated::<Meta, Token![,]>::parse_terminated);
    parts.is_ok_and(|parts| {
        list.path.is_ident("all") && parts.iter().any(is_test_only)
            || list.path.is_ident("any") && parts.iter().all(is_test_only)
    })
}
