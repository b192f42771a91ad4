//! Suspending and resuming. With no kubelet, a pod that names a node stays until it is forced out.

mod guard;
mod leaving;
mod pods;
mod providers;
mod trials;

use serde_json::{Value, json};
use tenure_tests::kubectl::{Kubectl, condition};
use tenure_tests::{eventually, text};

use crate::objects::pod;

const BANNED: &str = "Suspended: this namespace's tenant is suspended";

fn set_suspended(admin: &Kubectl, slug: &str, is_suspended: bool) {
    admin.patch(["platformtenant", slug], json!({"spec": {"suspended": is_suspended}})).allowed();
}

/// Gives the message of the condition.
#[track_caller]
fn await_suspended(admin: &Kubectl, slug: &str) -> String {
    let tenant = admin.wait_ready(&format!("platformtenant {slug}"));
    let (ready, suspended) = (condition(&tenant, "Ready"), condition(&tenant, "Suspended"));
    let told = [&tenant["status"]["phase"], &ready["reason"], &suspended["status"]];
    assert_eq!(told, ["Suspended", "Suspended", "True"], "{:#}", tenant["status"]);
    text(&suspended["message"]).into()
}

/// Waits until the condition `Suspended` is false, with all of `says` in its message.
#[track_caller]
fn await_unfinished(admin: &Kubectl, slug: &str, reason: &str, says: &[&str]) -> Value {
    let what = format!("Suspended to be False/{reason}, saying {says:?}");
    admin.wait_until(&format!("platformtenant {slug}"), &what, |tenant| {
        let it = condition(tenant, "Suspended");
        (it["status"] == "False" && it["reason"] == reason)
            && says.iter().all(|words| text(&it["message"]).contains(words))
    })
}

/// A pod is refused until its namespace has its ServiceAccount.
#[track_caller]
fn create(who: &Kubectl, object: Value) {
    eventually("it to be admitted", || who.try_apply(&object));
}

fn try_pod(who: &Kubectl) -> tenure_tests::kubectl::CommandResult {
    who.feed("create --dry-run=server", pod("trial"))
}
