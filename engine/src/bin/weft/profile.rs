//! The table of `weft run --profile`.

use std::fmt::Write;

use weft::{Stage, Timing};

pub fn table(timings: &[Timing]) -> String {
    let name = |timing: &Timing| match timing.stage {
        Stage::Setup => format!("setup: {}", timing.name),
        Stage::Finish => format!("finish: {}", timing.name),
        _ => timing.name.clone(),
    };
    let width = timings.iter().map(|timing| name(timing).chars().count()).fold("system".len(), usize::max);
    let total: f64 = timings.iter().map(|timing| timing.time.as_secs_f64()).sum();
    let mut text = format!("{:width$}       runs       time   share  elements/s     bytes/s\n", "system");
    for timing in timings {
        let seconds = timing.time.as_secs_f64();
        let share = if total > 0.0 { 100.0 * seconds / total } else { 0.0 };
        let elements = rate(timing.elements, seconds);
        let bytes = rate(timing.bytes, seconds);
        let name = name(timing);
        let runs = timing.runs;
        let time = timing.time;
        let _ = writeln!(text, "{name:width$} {runs:>10} {time:>10.2?} {share:>6.1}% {elements:>11} {bytes:>11}");
        if timing.solver_iterations > 0 {
            let _ = writeln!(text, "  {} iterations", timing.solver_iterations);
        }
        timing.notes.iter().for_each(|note| _ = writeln!(text, "  note: {note}"));
    }
    text
}

/// Such as `1.25 G`.
fn rate(count: u64, seconds: f64) -> String {
    if count == 0 || seconds == 0.0 {
        return "-".to_string();
    }
    let rate = count as f64 / seconds;
    let units = [(1e12, 'T'), (1e9, 'G'), (1e6, 'M'), (1e3, 'k')];
    let (unit, prefix) = units.into_iter().find(|(unit, _)| rate >= *unit).unwrap_or((1.0, ' '));
    format!("{:.2} {prefix}", rate / unit)
}
