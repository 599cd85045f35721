//! Checkpoints in memory.

use weft::{Batch, Checkpoint, Device, Result, Scene, Shards};

fn scene() -> Scene {
    let text = r#"
        steps = 5
        params.rate = 1
        entities.e.x = { type = "i32", values = [1, 2, 3] }
        entities.e.name = { type = "String", values = ["a", "b", "c"] }
        shard.e = {}
        step = [{ set = "x", to = "x + rate" }]
        check = [{ that = "step != 1", every = 1 }]
    "#;
    Scene::parse("a.toml", text).unwrap()
}

#[test]
fn the_bytes_are_those_of_the_file_and_restore_as_often_as_wanted() -> Result<()> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("a.safetensors");
    let mut simulation = scene().build(&Device::portable())?;
    simulation.step(2)?;
    simulation.save_checkpoint_with_notes(&path, &[("by", "Ada")])?;
    let bytes = simulation.checkpoint_to_bytes(&[("by", "Ada")])?;
    assert_eq!(bytes, std::fs::read(&path).unwrap());

    let checkpoint = Checkpoint::from_bytes(bytes)?;
    assert_eq!((checkpoint.note("by"), checkpoint.path()), (Some("Ada"), None));
    for _ in 0..2 {
        simulation.step(10)?;
        simulation.restore(&checkpoint)?;
        assert_eq!((simulation.steps(), simulation.read::<i32>("x")?), (2, &[3, 4, 5][..]));
        assert_eq!(simulation.read::<String>("name")?, ["a", "b", "c"]);
    }
    Ok(())
}

#[test]
fn damaged_bytes_are_refused() -> Result<()> {
    let bytes = scene().build(&Device::portable())?.checkpoint_to_bytes(&[])?;
    let mut flipped = bytes.clone();
    flipped[bytes.len() - 6] ^= 1;
    for damaged in [&bytes[..0], &bytes[..9], &bytes[..bytes.len() - 1], &flipped, &[255; 40]] {
        let error = Checkpoint::from_bytes(damaged).err().unwrap();
        assert!(error.headline().starts_with("`<memory>` is damaged"), "{error}");
    }
    Ok(())
}

#[test]
fn a_run_keeps_its_settings_and_its_failed_checks() -> Result<()> {
    let mut faster = scene();
    faster.set("rate", "10")?;
    let mut run = faster.start(&Device::portable())?;
    run.advance(2)?;
    let mut run = scene().restore(&Device::portable(), &Checkpoint::from_bytes(run.checkpoint_to_bytes()?)?)?;
    run.finish()?;
    assert_eq!(run.simulation().read::<i32>("x")?, [51, 52, 53]);
    assert!(run.checks()[0].failure.is_some());
    assert!(run.checkpoint_to_bytes().is_err());
    Ok(())
}

#[test]
fn one_copy_of_a_batch_restores_into_a_simulation() -> Result<()> {
    let mut batch = Batch::new(scene().build(&Device::portable())?, 2)?;
    batch.vary("rate", [10, 100])?;
    batch.step(1)?;
    let mut simulation = scene().build(&Device::portable())?;
    simulation.restore(&Checkpoint::from_bytes(batch.checkpoint_to_bytes(&[])?)?.select(1..2)?)?;
    assert_eq!(simulation.read::<i32>("x")?, [101, 102, 103]);
    Ok(())
}

#[test]
fn every_shard_gets_the_whole_checkpoint() -> Result<()> {
    let whole = scene().build(&Device::portable())?.checkpoint_to_bytes(&[])?;
    let x = Shards::run_on(&[Device::portable(), Device::portable()], |device| {
        let mut simulation = scene().build(device)?;
        let bytes = simulation.checkpoint_to_bytes(&[])?;
        let differs = device.largest_among_shards((bytes != whole).into())?;
        simulation.step(3)?;
        simulation.restore(&Checkpoint::from_bytes(bytes)?)?;
        Ok((differs, simulation.eval("x")?.to_string()))
    })?;
    assert_eq!(x, (0, "[1, 2, 3]".to_string()));
    Ok(())
}
