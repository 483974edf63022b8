//! Lists a session's variables.

use repld_session::Variable;

use crate::words::{clip, list, split_latest};

/// Earlier ones are only named.
const DESCRIBED: usize = 100;

pub fn listing(variables: &[Variable]) -> String {
    if variables.is_empty() {
        return "(no variables)".into();
    }
    let is_module = |variable: &&Variable| variable.type_name == "module";
    let (modules, values): (Vec<_>, Vec<_>) = variables.iter().partition(is_module);
    let (earlier, latest) = split_latest(&values, DESCRIBED);
    let mut text: String = latest.iter().map(|variable| describe(variable)).collect();
    text += &name_all(&format!("{} earlier", earlier.len()), earlier);
    text + &name_all("modules", &modules)
}

fn describe(variable: &Variable) -> String {
    let shape = format!("{} {}", variable.type_name, variable.size);
    format!(
        "{}: {} = {}\n",
        variable.name,
        shape.trim_end(),
        variable.repr
    )
}

fn name_all(title: &str, group: &[&Variable]) -> String {
    if group.is_empty() {
        return String::new();
    }
    let names = list(group.iter().map(|variable| &variable.name));
    format!("{title}: {}\n", clip(&names, 1000))
}
