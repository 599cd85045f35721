//! The entries of `[[setup]]`, `[[step]]` and `[[finish]]`.

use super::document::{Node, Table};
use super::given::Given;
use crate::error::Result;
use crate::plan::Op;
use crate::sim::Kernels;

const ACTIONS: [&str; 5] = ["kernel", "swap", "set", "print", "repeat"];
const OPTIONS: [&str; 11] =
    ["args", "on", "over", "to", "resize", "do", "while", "until", "may_run_out", "every", "device"];

fn read_entries(list: &Node<'_>, kernels: &Kernels) -> Result<Vec<Op>> {
    list.tables()?.iter().map(|entry| read_entry(entry, kernels)).collect()
}

pub(super) fn read_entry(entry: &Node<'_>, kernels: &Kernels) -> Result<Op> {
    let table = entry.table(&[&ACTIONS[..], &OPTIONS[..]].concat())?;
    let action = table.one_of(&ACTIONS, "an entry")?;
    let mut op = match action.key {
        "kernel" => read_kernel(action, &table, kernels)?,
        "swap" => {
            table.allow_with("swap", &["on", "every", "device"])?;
            match &action.texts()?[..] {
                [first, second] => Op::swap(first, second),
                _ => return Err(action.error("`swap` takes two arrays", "write it as `swap = [\"u\", \"next\"]`")),
            }
        }
        "set" => {
            table.allow_with("set", &["to", "resize", "on", "every", "device"])?;
            let to = table.require("to", "give the new value, as in `to = 0`")?;
            let op = Op::set(action.text()?, Given::read_value(to, kernels)?);
            if table.read("resize", Node::bool)? == Some(true) { op.resize() } else { op }
        }
        "print" => {
            table.allow_with("print", &["every", "device"])?;
            Op::print(Given::read_value(action, kernels)?)
        }
        _ => read_repeat(action, &table, kernels)?,
    };
    if let Some(on) = table.get("on") {
        let entities = on.texts()?;
        if entities.is_empty() {
            return Err(on.error("`on` names no entity", "leave it out to run on every entity that matches"));
        }
        op = entities.into_iter().fold(op, Op::on);
    }
    if let Some(device) = table.get("device") {
        op = op.device(device.text()?);
    }
    Ok(match table.read("every", Given::read)? {
        Some(period) => op.every(period.value()),
        None => op,
    })
}

fn read_kernel(name: &Node<'_>, table: &Table<'_>, kernels: &Kernels) -> Result<Op> {
    table.allow_with("kernel", &["args", "on", "over", "every", "device"])?;
    let mut op = Op::kernel(name.text()?);
    for argument in table.read("args", Node::entries)?.unwrap_or_default() {
        op = op.arg(argument.name(), Given::read_value(&argument, kernels)?);
    }
    if let Some(shape) = table.read("over", Given::read)? {
        op = op.over(shape.value());
    }
    Ok(op)
}

fn read_repeat(count: &Node<'_>, table: &Table<'_>, kernels: &Kernels) -> Result<Op> {
    table.allow_with("repeat", &["do", "while", "until", "may_run_out", "every", "device"])?;
    let body = table.require("do", "list what to repeat, as in `do = [{ kernel = \"relax\" }]`")?;
    let mut op = Op::repeat(Given::read(count)?.value(), read_entries(body, kernels)?);
    if let Some(condition) = table.read("while", Given::read)? {
        op = op.while_true(condition.value());
    }
    if let Some(condition) = table.read("until", Given::read)? {
        op = op.until(condition.value());
    }
    if table.read("may_run_out", Node::bool)? == Some(true) {
        op = op.may_run_out();
    }
    Ok(op)
}
