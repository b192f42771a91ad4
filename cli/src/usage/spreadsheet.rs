//! Usage as CSV: a row for each tenant, with amounts as plain numbers.

use std::collections::BTreeSet;

use anyhow::Result;
use tenure_shared::amount::Amount;

use super::{TenantUsage, UsageReport};
use crate::output::escaped_in_data;

pub(super) fn encode(UsageReport { items, label_keys, .. }: &UsageReport) -> Result<String> {
    let quotas = items.iter().flat_map(|it| it.quota.iter().flatten());
    let resources: BTreeSet<_> = quotas.map(|it| &*it.resource).collect();
    let mut header = Vec::from(["name", "displayName", "profile", "phase"].map(String::from));
    header.extend(label_keys.iter().map(|key| format!("label:{key}")));
    header.extend(
        ["storageBytes", "storageLimitBytes", "databaseBytes", "observedAt"].map(String::from),
    );
    header.extend(resources.iter().flat_map(|key| [format!("used:{key}"), format!("hard:{key}")]));
    header.push("unknown".into());

    let mut writer = csv::Writer::from_writer(Vec::new());
    for cells in
        std::iter::once(header).chain(items.iter().map(|it| row(it, label_keys, &resources)))
    {
        writer.write_record(cells.iter().map(|cell| inert(cell)))?;
    }
    let text = String::from_utf8(writer.into_inner()?)?;
    // Excel reads a file as UTF-8 only if it begins with a byte order mark.
    Ok(if text.is_ascii() { text } else { format!("\u{feff}{text}") })
}

/// What is unknown or absent is empty.
fn row(tenant: &TenantUsage, label_keys: &[String], resources: &BTreeSet<&str>) -> Vec<String> {
    let mut cells = vec![
        Some(tenant.name.clone()),
        tenant.display_name.clone(),
        Some(tenant.profile.clone()),
        Some(tenant.phase.to_string()),
    ];
    cells.extend(label_keys.iter().map(|key| tenant.labels.get(key).cloned()));
    let sizes = [tenant.storage_bytes, tenant.storage_limit_bytes, tenant.database_bytes];
    cells.extend(sizes.map(|bytes| Some(bytes?.to_string())));
    cells.push(tenant.observed_at.map(|at| at.to_string()));
    for resource in resources {
        let key = tenant.quota.iter().flatten().find(|it| it.resource == *resource);
        cells.push(key.and_then(|it| number(it.used.as_ref()?)));
        cells.push(key.and_then(|it| number(&it.hard)));
    }
    cells.push(Some(tenant.unknown.join(" ")));
    cells.into_iter().map(Option::unwrap_or_default).collect()
}

/// In cores, bytes or objects.
fn number(amount: &Amount) -> Option<String> {
    let millis = amount.millis().ok()?;
    let decimals = format!(".{:03}", millis % 1000);
    Some(format!("{}{}", millis / 1000, decimals.trim_end_matches('0').trim_end_matches('.')))
}

/// Puts an apostrophe before what a spreadsheet would run as a formula. In some locales a
/// spreadsheet splits a line at each semicolon, so a cell may begin there too.
fn inert(text: &str) -> String {
    let guard = |piece: &str| {
        let signs = ['=', '+', '-', '@', '＝', '＋', '－', '＠'];
        let bare = piece.trim_start_matches(|c: char| c.is_whitespace() || c == '"');
        let runs = piece.starts_with(['\t', '\r', '\n']) || bare.starts_with(signs);
        format!("{}{piece}", if runs { "'" } else { "" })
    };
    escaped_in_data(text).split_inclusive(';').map(guard).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::usage::fixtures::report;

    #[test]
    fn amounts_are_numbers_and_what_is_unknown_is_empty_and_named() {
        let usage = json!({"databaseBytes": 8000, "observedAt": "2027-01-01T00:00:00Z"});
        assert_eq!(
            encode(&report(json!({"status": {"phase": "Ready", "usage": usage}}))).unwrap(),
            "name,displayName,profile,phase,label:team,storageBytes,storageLimitBytes,databaseBytes,\
             observedAt,used:cpu,hard:cpu,used:memory,hard:memory,unknown\n\
             acme,,default,Ready,ml,,,8000,2027-01-01T00:00:00Z,1.5,2,,1024,storage quota\n"
        );
    }

    #[test]
    fn a_tenants_text_stays_text() {
        for (written, read) in [
            ("=1+1", "'=1+1"),
            ("+1", "'+1"),
            ("-1", "'-1"),
            ("@SUM(A1)", "'@SUM(A1)"),
            ("\t1", "'\t1"),
            ("\r1", "'\r1"),
            (" =1", "' =1"),
            ("＝1", "'＝1"),
            ("a;=1", "a;'=1"),
            ("a\u{1b}[2J", "a\\u{1b}[2J"),
            ("\"Acme\", Inc.\nR&D; a-b", "\"Acme\", Inc.\nR&D; a-b"),
            ("Zoë 山田", "Zoë 山田"),
        ] {
            let text = encode(&report(json!({"spec": {"displayName": written}}))).unwrap();
            assert_eq!(text.starts_with('\u{feff}'), !written.is_ascii());
            let rows: Vec<_> = csv::Reader::from_reader(text.as_bytes()).into_records().collect();
            let [Ok(row)] = &rows[..] else { panic!("{text}") };
            assert_eq!((&row[1], &row[2]), (read, "default"));
        }
    }
}
