//! The targets, as ratios between the figures of one run.

use std::fmt::Write;

use crate::figures::{Figures, rounded};

enum Bound {
    AtMost(f64),
    AtLeast(f64),
}

pub fn table(figures: &Figures) -> String {
    let mut table = format!("{:<64}{:>9}{:>10}\n", "Target", "measured", "bound");
    for (name, value, bound) in targets(figures) {
        let (limit, holds) = match bound {
            Bound::AtMost(limit) => (format!("<= {limit:.2}"), value.map(|value| value <= limit)),
            Bound::AtLeast(limit) => (format!(">= {limit:.2}"), value.map(|value| value >= limit)),
        };
        let verdict = holds.map_or("not run", |holds| if holds { "met" } else { "MISSED" });
        let value = value.map_or("-".into(), rounded);
        let _ = writeln!(table, "{name:<64}{value:>9}{limit:>10}  {verdict}");
    }
    table
}

fn targets(figures: &Figures) -> Vec<(&'static str, Option<f64>, Bound)> {
    use Bound::*;
    let median = |name| figures.median(name);
    let ratio = |a, b| Some(median(a)? / median(b)?);
    let memory = || {
        let ours = median("fleet.controller.peak_mib")? + median("fleet.webhook.peak_mib")?;
        // The smaller of the two, unless it was cut short and never held the whole fleet.
        let finished = median("capsule.default.finished") >= median("fleet.tenants");
        let default = median("capsule.default.peak_mib").filter(|_| finished);
        Some(ours / median("capsule.tuned.peak_mib")?.min(default.unwrap_or(f64::MAX)))
    };
    let reviews = |size| {
        let of = |side| figures.median(&format!("reviews.{size}.{side}_per_s"));
        Some(of("tenure")? / of("noop")?)
    };
    let portal = |query| {
        let of = |size| figures.median(&format!("portal.{size}.{query}_ms"));
        Some(of("large")? / of("small")?)
    };
    vec![
        ("Fleet: time / floor", ratio("fleet.tenure_s", "fleet.floor_s"), AtMost(1.5)),
        (
            "Fleet: time / tuned Capsule",
            ratio("fleet.tenure_s", "capsule.tuned.time_s"),
            AtMost(1.0),
        ),
        ("One new tenant / floor", ratio("single.tenure_ms", "single.floor_ms"), AtMost(2.0)),
        (
            "Slowest new tenant in a roll-out / the roll-out",
            ratio("rollout.slowest_new_tenant_ms", "rollout.time_ms"),
            AtMost(0.1),
        ),
        (
            "Create, p50 / no-op",
            ratio("admission.tenure.p50_ms", "admission.noop.p50_ms"),
            AtMost(1.15),
        ),
        (
            "Create, p99 / no-op",
            ratio("admission.tenure.p99_ms", "admission.noop.p99_ms"),
            AtMost(1.15),
        ),
        ("Reviews a second / no-op, few tenants", reviews("few"), AtLeast(0.5)),
        ("Reviews a second / no-op, many tenants", reviews("many"), AtLeast(0.5)),
        (
            "Reviews a second, many tenants / few",
            ratio("reviews.many.tenure_per_s", "reviews.few.tenure_per_s"),
            AtLeast(0.8),
        ),
        ("Controller's peak RSS, MiB", figures.max("fleet.controller.peak_mib"), AtMost(64.0)),
        ("Webhook's peak RSS, MiB", figures.max("fleet.webhook.peak_mib"), AtMost(32.0)),
        ("Both / Capsule's", memory(), AtMost(1.0 / 3.0)),
        (
            "Time a tenant, large fleet / small",
            ratio("scale.large.per_tenant_ms", "scale.small.per_tenant_ms"),
            AtMost(1.25),
        ),
        (
            "Memory a tenant, large fleet / small",
            ratio("scale.large.per_tenant_kib", "scale.small.per_tenant_kib"),
            AtMost(1.25),
        ),
        ("Unrelated objects: RSS after / before", figures.max("unrelated.growth"), AtMost(1.1)),
        ("Restart: writes", figures.max("restart.writes"), AtMost(0.0)),
        ("Restart: time / listing", ratio("restart.tenure_ms", "restart.list_ms"), AtMost(2.0)),
        ("Idle: writes", figures.max("idle.writes"), AtMost(0.0)),
        ("Provider resync: writes", figures.max("full.resync.writes"), AtMost(0.0)),
        ("Full tenants: time / bare client", ratio("full.tenure_s", "full.floor_s"), AtMost(1.5)),
        ("Portal: first page, large fleet / small", portal("first_page"), AtMost(2.0)),
        ("Portal: last page, large fleet / small", portal("last_page"), AtMost(2.0)),
        ("Portal: search for one, large fleet / small", portal("search_one"), AtMost(2.0)),
        ("Portal: search for all, large fleet / small", portal("search_all"), AtMost(2.0)),
        (
            "Portal: peak RSS with plans / the chart's limit",
            median("portal.large.peak_with_plans_mib").map(|peak| peak / 512.0),
            AtMost(0.75),
        ),
    ]
}
