//! The workspace in Chromium. The tests themselves are in `portal/web/e2e`.

use super::world;

#[test]
fn the_workspace_passes_its_browser_tests() {
    let Some(world) = world() else { return };
    world.browser_tests(&[]).unwrap_or_else(|error| panic!("{error:#}"));
}
