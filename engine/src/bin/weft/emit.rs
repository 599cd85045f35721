//! `weft emit`.

use weft::{Kernels, Result, Simulation, Stage};

use super::arguments::EmitArguments;
use super::console;

const STAGES: [(&str, Stage); 3] = [("setup", Stage::Setup), ("step", Stage::Step), ("finish", Stage::Finish)];

pub fn print(arguments: &EmitArguments) -> Result<u8> {
    let EmitArguments { file, kernel, form, after, device, options } = arguments;
    let is_kernel_file = file.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("rs"));
    let refusal = match form.listing() {
        Some(_) => after.as_ref().map(|_| "`--after` names a pass over a program, so it needs `--as program`"),
        None if is_kernel_file => Some("only a scene has a program: give one that uses these kernels"),
        None => kernel.as_ref().map(|_| "`--as program` prints whole stages, so it takes no kernel's name"),
    };
    if let Some(refusal) = refusal {
        console::message(format_args!("error: {refusal}"));
        return Ok(2);
    }
    let emit = |simulation: &mut Simulation| match form.listing() {
        Some(listing) => Ok(simulation.emit(listing, kernel.as_deref())?.into_iter().map(|(_, text)| text).collect()),
        None => programs(simulation, after.as_deref()),
    };
    let texts = match is_kernel_file {
        true => emit(&mut Simulation::new(&options.open(*device)?, &Kernels::load(file)?))?,
        false => emit(options.load(file)?.start(&options.open(*device)?)?.simulation_mut())?,
    };
    console::print(&texts.join("\n"));
    Ok(0)
}

/// The program of each stage that has any instructions.
fn programs(simulation: &mut Simulation, after: Option<&str>) -> Result<Vec<String>> {
    let mut texts = Vec::new();
    for (name, stage) in STAGES {
        let text = simulation.emit_program(stage, after)?;
        texts.extend((!text.is_empty()).then(|| format!("// {name}\n{text}")));
    }
    Ok(texts)
}
