//! A parameter as sliders show it, and as `--set` takes it back.

use std::collections::BTreeMap;

use weft::{Literal, Simulation};

#[derive(Clone)]
pub struct Parameter {
    pub name: String,
    pub value: Literal,
    /// Its text in the scene.
    pub text: String,
    /// Whether the run itself changes it.
    pub varies: bool,
    /// `None` if it is weakly typed.
    fixed_type: Option<String>,
}

impl Parameter {
    /// The scene's parameters. `texts` has each one's text in the scene.
    pub fn all(simulation: &mut Simulation, texts: &BTreeMap<String, String>) -> Vec<Parameter> {
        let read = |(name, value): (&str, &weft::AnyArray)| {
            Some(Parameter {
                name: name.to_string(),
                value: value.to_literal(),
                text: texts.get(name)?.clone(),
                varies: false,
                fixed_type: (!simulation.is_weakly_typed(name)).then(|| value.element_type().to_string()),
            })
        };
        let mut all: Vec<Parameter> = simulation.parameters().filter_map(read).collect();
        all.iter_mut().for_each(|parameter| parameter.varies = simulation.varies(&parameter.name));
        all
    }

    pub fn with_value(&self, value: Literal) -> Parameter {
        Parameter { value, ..self.clone() }
    }

    /// The text for `Scene::set`. It names the type, since a literal may be replacing an expression that had one.
    pub fn setting(&self) -> String {
        let value = to_toml(&self.value);
        match &self.fixed_type {
            Some(name) => format!("{{ type = {}, value = {value} }}", toml::Value::from(name.as_str())),
            None => value,
        }
    }

    /// Each number, flag and text in its value, with a name such as `gravity.y` or `spring.stiffness`.
    pub fn leaves_mut(&mut self) -> Vec<(String, &mut Literal)> {
        let mut leaves = Vec::new();
        push_leaves(self.name.clone(), &mut self.value, &mut leaves);
        leaves
    }
}

fn push_leaves<'a>(name: String, value: &'a mut Literal, leaves: &mut Vec<(String, &'a mut Literal)>) {
    match value {
        Literal::List(items) => {
            let is_vector = (2..=3).contains(&items.len()) && !matches!(items[0], Literal::List(_) | Literal::Table(_));
            for (index, item) in items.iter_mut().enumerate() {
                let part = if is_vector { [".x", ".y", ".z"][index].to_string() } else { format!("[{index}]") };
                push_leaves(format!("{name}{part}"), item, leaves);
            }
        }
        Literal::Table(fields) => {
            fields.iter_mut().for_each(|(field, item)| push_leaves(format!("{name}.{field}"), item, leaves))
        }
        leaf => leaves.push((name, leaf)),
    }
}

/// Formats a literal as TOML. `toml::Value` cannot hold a large `u64`, which scenes accept.
fn to_toml(value: &Literal) -> String {
    let string = |text: &str| toml::Value::from(text).to_string();
    match value {
        Literal::Bool(flag) => flag.to_string(),
        Literal::Integer(number) => number.to_string(),
        Literal::Float(number) => toml::Value::from(*number).to_string(),
        Literal::String(text) => string(text),
        Literal::List(items) => format!("[{}]", Vec::from_iter(items.iter().map(to_toml)).join(", ")),
        Literal::Table(fields) => {
            let fields = fields.iter().map(|(name, item)| format!("{} = {}", string(name), to_toml(item)));
            format!("{{ {} }}", Vec::from_iter(fields).join(", "))
        }
        _ => String::new(),
    }
}
