//! What imports must not do. Each fault is a message.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use crate::modules::{Crate, ModuleId, ROOT};
use crate::resolve::Imports;

/// A shortest circle through each module that is on one and is not in an earlier message.
pub fn circles(krate: &Crate, imports: &Imports) -> Vec<String> {
    let mut reported = BTreeSet::new();
    let mut faults = Vec::new();
    for start in 0..krate.modules.len() {
        if reported.contains(&start) {
            continue;
        }
        if let Some(circle) = shortest_circle(imports, start) {
            reported.extend(circle.iter().map(|&(from, _)| from));
            let steps: Vec<_> = circle
                .iter()
                .map(|&step| describe(krate, imports, step))
                .collect();
            faults.push(format!(
                "modules import each other in a circle:\n  {}",
                steps.join("\n  ")
            ));
        }
    }
    faults
}

fn shortest_circle(imports: &Imports, start: ModuleId) -> Option<Vec<(ModuleId, ModuleId)>> {
    let mut reached_from = BTreeMap::new();
    let mut queue = VecDeque::from([start]);
    while !reached_from.contains_key(&start) {
        let from = queue.pop_front()?;
        for (&(_, to), _) in imports.range((from, 0)..(from + 1, 0)) {
            reached_from.entry(to).or_insert_with(|| {
                queue.push_back(to);
                from
            });
        }
    }
    let mut circle = vec![(reached_from[&start], start)];
    while let Some(&(to, _)) = circle.last().filter(|step| step.0 != start) {
        circle.push((reached_from[&to], to));
    }
    circle.reverse();
    Some(circle)
}

/// The top-level folders that are in no layer, and the imports that are not from an earlier layer.
pub fn layer_faults(krate: &Crate, imports: &Imports, layers: &[String]) -> Vec<String> {
    let mut faults = Vec::new();
    let mut layer_of = BTreeMap::new();
    for (name, &id) in &krate.modules[ROOT].children {
        match layers
            .iter()
            .position(|layer| layer.split(',').any(|it| it == name))
        {
            Some(layer) => _ = layer_of.insert(id, layer),
            None if !layers.is_empty() && krate.modules[id].is_folder => {
                faults.push(format!("the folder {name} is in no layer"));
            }
            None => {}
        }
    }
    for &(from, to) in imports.keys() {
        if let (Some(own), Some(other)) = (layer_of.get(&from), layer_of.get(&to))
            && own <= other
        {
            let import = describe(krate, imports, (from, to));
            faults.push(format!("only earlier layers may be imported, but {import}"));
        }
    }
    faults
}

fn describe(krate: &Crate, imports: &Imports, (from, to): (ModuleId, ModuleId)) -> String {
    let place = &imports[&(from, to)];
    format!("{} imports {} ({place})", krate.name(from), krate.name(to))
}
