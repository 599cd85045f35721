//! Reading the entries of `[[setup]]`, `[[step]]` and `[[finish]]` into operations.

use super::declarations::{Change, Declarations};
use super::document::{Node, Table};
use super::value::SceneValue;
use crate::error::Result;
use crate::expr::Text;
use crate::plan::Op;
use crate::sim::Kernels;

const ACTIONS: [&str; 9] = ["kernel", "call", "swap", "set", "print", "repeat", "keep", "reorder", "append"];
const OPTIONS: [&str; 13] =
    ["args", "into", "on", "over", "to", "resize", "do", "while", "until", "may_run_out", "every", "if", "device"];

fn read_entries(list: &Node<'_>, kernels: &Kernels, declarations: &mut Declarations) -> Result<Vec<Op>> {
    list.tables()?.iter().map(|entry| read_entry(entry, kernels, declarations)).collect()
}

pub(super) fn read_entry(entry: &Node<'_>, kernels: &Kernels, declarations: &mut Declarations) -> Result<Op> {
    let table = entry.table(&[&ACTIONS[..], &OPTIONS[..]].concat())?;
    let action = table.one_of(&ACTIONS, "an entry")?;
    let mut op = match action.key {
        "kernel" => read_kernel(action, &table, kernels)?,
        "call" => read_call(action, &table, kernels)?,
        "swap" => {
            table.allow_with("swap", &["on", "every", "if", "device"])?;
            match &action.texts()?[..] {
                [first, second] => Op::swap(first, second),
                _ => return Err(action.error("`swap` takes two arrays", "write it as `swap = [\"u\", \"next\"]`")),
            }
        }
        "set" => {
            table.allow_with("set", &["to", "resize", "on", "every", "if", "device"])?;
            let to = table.require("to", "give the new value, as in `to = 0`")?;
            let op = Op::set(action.text()?, SceneValue::read_value(to, kernels)?);
            if table.read("resize", Node::bool)? == Some(true) { op.resize() } else { op }
        }
        "print" => {
            table.allow_with("print", &["every", "if", "device"])?;
            Op::print(SceneValue::read_value(action, kernels)?)
        }
        "keep" => read_selection("keep", action, &table, declarations, |mask, arrays| Op::keep(mask, arrays))?,
        "reorder" => {
            read_selection("reorder", action, &table, declarations, |order, arrays| Op::reorder(order, arrays))?
        }
        "append" => read_append(action, &table, declarations)?,
        _ => read_repeat(action, &table, kernels, declarations)?,
    };
    if !matches!(action.key, "keep" | "reorder") {
        op = read_entities(&table)?.into_iter().fold(op, Op::on);
    }
    if let Some(condition) = table.read("if", SceneValue::read)? {
        op = op.only_if(condition.value());
    }
    if let Some(device) = table.get("device") {
        op = op.device(device.text()?);
    }
    Ok(match table.read("every", SceneValue::read)? {
        Some(period) => op.every(period.value()),
        None => op,
    })
}

fn read_entities(table: &Table<'_>) -> Result<Vec<Text>> {
    let Some(on) = table.get("on") else { return Ok(Vec::new()) };
    let entities = on.texts()?;
    if entities.is_empty() {
        return Err(on.error("`on` names no entity", "leave it out to run on every entity that matches"));
    }
    Ok(entities)
}

/// A `keep` or a `reorder`.
fn read_selection(
    key: &'static str,
    expression: &Node<'_>,
    table: &Table<'_>,
    declarations: &mut Declarations,
    make: fn(&Text, Vec<Text>) -> Op,
) -> Result<Op> {
    table.allow_with(key, &["on", "every", "if", "device"])?;
    let location = expression.text()?;
    let entities = read_entities(table)?;
    let default_entities: Vec<Option<&Text>> =
        if entities.is_empty() { vec![None] } else { entities.iter().map(Some).collect() };
    let groups = default_entities
        .into_iter()
        .map(|default_entity| declarations.joined_to_reads(&location, default_entity))
        .collect::<Result<Vec<_>>>()?;
    let ops = groups.iter().map(|group| make(&location, declarations.names_of(group)).on(&group.entity)).collect();
    declarations.changes.push(Change { key, location, groups });
    Ok(in_order(ops))
}

fn read_append(source: &Node<'_>, table: &Table<'_>, declarations: &mut Declarations) -> Result<Op> {
    table.allow_with("append", &["to", "every", "if", "device"])?;
    let target = table.require("to", "name the entity that grows, as in `to = \"drops\"`")?.text()?;
    let source = source.text()?;
    let groups = declarations.joined_to_source(&source, &target)?;
    let mut ops = Vec::new();
    for group in &groups {
        let op = Op::append(&source, &target, declarations.names_of(group));
        ops.push(declarations.fills_of(group)?.into_iter().fold(op, |op, (name, fill)| op.fill(name, fill)));
    }
    declarations.changes.push(Change { key: "append", location: source, groups });
    Ok(in_order(ops))
}

/// Several operations as one, so that they share one `if`.
fn in_order(mut ops: Vec<Op>) -> Op {
    if ops.len() == 1 { ops.remove(0) } else { Op::repeat(1, ops) }
}

fn read_kernel(name: &Node<'_>, table: &Table<'_>, kernels: &Kernels) -> Result<Op> {
    table.allow_with("kernel", &["args", "on", "over", "every", "if", "device"])?;
    let mut op = with_arguments(Op::kernel(name.text()?), table, kernels)?;
    if let Some(shape) = table.read("over", SceneValue::read)? {
        op = op.over(shape.value());
    }
    Ok(op)
}

fn read_call(name: &Node<'_>, table: &Table<'_>, kernels: &Kernels) -> Result<Op> {
    table.allow_with("call", &["args", "on", "into", "resize", "every", "if", "device"])?;
    let op = with_arguments(Op::call(name.text()?), table, kernels)?;
    let op = table.read("into", Node::texts)?.unwrap_or_default().into_iter().fold(op, Op::result_into);
    Ok(if table.read("resize", Node::bool)? == Some(true) { op.resize() } else { op })
}

fn with_arguments(mut op: Op, table: &Table<'_>, kernels: &Kernels) -> Result<Op> {
    for argument in table.read("args", Node::entries)?.unwrap_or_default() {
        op = op.arg(argument.name(), SceneValue::read_value(&argument, kernels)?);
    }
    Ok(op)
}

fn read_repeat(count: &Node<'_>, table: &Table<'_>, kernels: &Kernels, declarations: &mut Declarations) -> Result<Op> {
    table.allow_with("repeat", &["do", "while", "until", "may_run_out", "every", "if", "device"])?;
    let body = table.require("do", "list what to repeat, as in `do = [{ kernel = \"relax\" }]`")?;
    let mut op = Op::repeat(SceneValue::read(count)?.value(), read_entries(body, kernels, declarations)?);
    if let Some(condition) = table.read("while", SceneValue::read)? {
        op = op.while_true(condition.value());
    }
    if let Some(condition) = table.read("until", SceneValue::read)? {
        op = op.until(condition.value());
    }
    if table.read("may_run_out", Node::bool)? == Some(true) {
        op = op.may_run_out();
    }
    Ok(op)
}
