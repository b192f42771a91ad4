//! Names that others wrote can neither forge a line of a report nor reorder one.

use serde_json::json;
use tenure_tests::shared;

use super::*;
use crate::objects::*;

#[test]
fn a_name_is_escaped_in_text_and_true_in_data() {
    let (admin, plugin) = (&shared().kubectl, Plugin::of(shared()));
    let (name, shown) = ("zoë\nforged\u{202e}", r"User zoë\nforged\u{202e}");
    let slug = ready_tenant(admin, "names", json!({"owners": owned_by(name)}));
    let binding = ["create", "rolebinding", "guest", "--clusterrole=view", "--user", name];
    admin.in_namespace(&format!("tenant-{slug}")).run(binding);
    let retaining = json!({"spec": {"deletionPolicy": "Retain"}});
    admin.patch(["platformtenant", &slug], retaining).allowed();
    let replaced = tenant(&slug, json!({"owners": owned_by("other")}));
    for run in [
        plugin.run(["describe", &slug]),
        plugin.run(["access", &slug]),
        plugin.feed("plan", replaced),
        plugin.run(["plan", "--delete", &slug]),
    ] {
        run.says(shown).omits("\nforged").omits("\u{202e}");
    }
    let data = plugin.run(["access", &slug, "-o", "json"]).json();
    assert_eq!(data["grants"][0]["subject"]["name"], name);
}
