//! Driving a scene: a controller outside the simulation turns a heater until the far end of a rod is at 60 degrees.

use weft::{Device, Scene};

const ROD: &str = r#"
source = '''
/// Heat flows in at one end, along the rod, and out to the air all the way.
#[kernel]
fn conduct(temperature: &Array<f32>, next: &mut Array<f32>, power: f32, air: f32) {
    let i = tid();
    let (left, right) = (temperature[(i - 1).max(0)], temperature[(i + 1).min(temperature.len() - 1)]);
    let heater = if i == 0 { power } else { 0.0 };
    next[i] = temperature[i] + 0.25 * (left - 2.0 * temperature[i] + right) + 0.002 * (air - temperature[i]) + heater;
}
'''

[params]
air = 20.0
power = 0.0

[entities.rod]
temperature = { type = "f32", shape = [16], fill = "air" }
next = { type = "f32", like = "temperature" }

[[step]]
kernel = "conduct"

[[step]]
swap = ["temperature", "next"]
"#;

fn main() -> weft::Result<()> {
    let mut rod = Scene::parse("rod.toml", ROD)?.build(&Device::cpu())?;
    let average = rod.prepare("mean(temperature)")?;
    let (mut power, mut far_end) = (0.0, 0.0);
    for round in 0..200 {
        rod.step(200)?;
        far_end = rod.read::<f32>("temperature")?[15];
        power += 0.004 * (60.0 - far_end);
        rod.set("power", power)?;
        if round % 25 == 0 {
            println!(
                "step {:5}: power {power:.3}, far end {far_end:.2}, mean {:.2}",
                rod.steps(),
                rod.value(&average)?
            );
        }
    }
    assert!((far_end - 60.0).abs() < 0.01);
    Ok(())
}
