//! "Did you mean".

/// Says that `name` is no known `kind` of thing, and suggests the nearest one or lists them.
pub fn unknown<'a>(kind: &str, name: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let known: Vec<_> = known.into_iter().collect();
    let name: String = name.chars().take(100).collect();
    let distance = |other: &str| strsim::osa_distance(&name.to_lowercase(), &other.to_lowercase());
    let nearest = known.iter().min_by_key(|other| distance(other));
    let len = name.chars().count();
    let hint = match nearest {
        None => "none is defined".into(),
        Some(other) if distance(other) <= len.div_ceil(3).min(len / 2) => {
            format!("did you mean `{other}`?")
        }
        Some(_) if known.len() > 20 => {
            format!("the choices are {} and more", known[..20].join(", "))
        }
        Some(_) => format!("the choices are {}", known.join(", ")),
    };
    format!("unknown {kind} `{}`; {hint}", name.escape_debug())
}
