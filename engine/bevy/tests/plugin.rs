use bevy::prelude::*;
#[test]
fn builds() {
    App::new().add_plugins(MinimalPlugins).update();
}
