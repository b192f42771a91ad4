//! Usage as text: a row for each tenant and, for a single one, a row for each key of its quota.

use jiff::Timestamp;
use tenure_shared::{amount::Amount, api::Part};

use super::{TenantUsage, UsageReport};
use crate::{
    get::{age_at, quota_cell},
    output::{BAD, Exit, PLAIN, Page, Report, WARY, phase_style},
};

const NONE: &str = "<none>";
const UNKNOWN: &str = "<unknown>";

impl Report for UsageReport {
    fn write(&self, page: &mut Page) {
        let fixed =
            ["NAME", "DISPLAY NAME", "PHASE", "QUOTA", "STORAGE", "LIMIT", "DATABASE", "OBSERVED"];
        // As kubectl heads a label's column.
        let labels = self.label_keys.iter().map(|it| it.rsplit('/').next().unwrap_or(it));
        match self.items.is_empty() {
            true => page.line("No tenants found."),
            false => {
                page.cells(fixed.into_iter().chain(labels).map(|it| (PLAIN, it.to_uppercase())))
            }
        }
        self.items.iter().for_each(|tenant| write_tenant(page, tenant, &self.label_keys));
        if let [only] = &self.items[..] {
            write_quota(page, only);
        }
        self.unknown.write(page);
    }

    fn exit(&self) -> Exit {
        self.unknown.exit()
    }
}

fn write_tenant(page: &mut Page, tenant: &TenantUsage, label_keys: &[String]) {
    let or_none = |text: Option<String>| (PLAIN, text.unwrap_or(NONE.into()));
    let or_unknown = |what: &str, text| match tenant.unknown.contains(&what) {
        true => (WARY, UNKNOWN.into()),
        false => or_none(text),
    };
    let fixed = [
        (PLAIN, tenant.name.clone()),
        or_none(tenant.display_name.clone()),
        (phase_style(tenant.phase), tenant.phase.to_string()),
        quota_cell(tenant.quota.as_deref()),
        or_unknown(Part::Storage.key(), tenant.storage_bytes.map(size)),
        or_none(tenant.storage_limit_bytes.map(size)),
        or_unknown(Part::Database.key(), tenant.database_bytes.map(size)),
        or_none(tenant.observed_at.map(|at| age_at(Timestamp::now(), Some(at)))),
    ];
    let labels = label_keys.iter().map(|key| or_unknown("labels", tenant.labels.get(key).cloned()));
    page.cells(fixed.into_iter().chain(labels));
}

fn write_quota(page: &mut Page, tenant: &TenantUsage) {
    let Some(quota) = tenant.quota.as_ref().filter(|it| !it.is_empty()) else { return };
    page.line("");
    page.header(["RESOURCE", "USED", "HARD"]);
    for key in quota {
        page.row([
            (PLAIN, key.resource.clone()),
            match key.used.as_ref().map(Amount::to_string) {
                Some(used) => (if key.is_full() { BAD } else { PLAIN }, used),
                None => (WARY, UNKNOWN.into()),
            },
            (PLAIN, key.hard.to_string()),
        ]);
    }
}

/// To one decimal, in the largest binary unit that fits.
fn size(bytes: i64) -> String {
    let (mut number, mut unit) = (bytes as f64, "");
    for larger in ["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"] {
        if number >= 1024.0 {
            (number, unit) = (number / 1024.0, larger);
        }
    }
    format!("{}{unit}", format!("{number:.1}").trim_end_matches(".0"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_size_is_short_and_only_nothing_is_zero() {
        let sizes = [0, 10, 1023, 1536, 100 << 30, i64::MAX].map(size);
        assert_eq!(sizes, ["0", "10", "1023", "1.5Ki", "100Gi", "8Ei"]);
    }
}
