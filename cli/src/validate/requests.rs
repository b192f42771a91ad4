//! NamespaceRequests in files, judged against their tenant where that is in the files too.

use tenure_shared::{
    names,
    namespace::NamespaceState,
    request::StoredRequest,
    rules::{self, Findings},
    violation::Reason,
};

use super::Judge;
use crate::{
    contents::Contents,
    files::{Manifest, Remark},
};

impl Judge<'_> {
    /// Call it after the tenants, and in the files' order: each request takes from what is left.
    pub(super) fn request(&mut self, manifest: &Manifest) {
        let Manifest { source, reference, object, fits_schema, .. } = manifest;
        // An export of one that was being deleted would be created afresh.
        let request = StoredRequest { deleted: None, ..StoredRequest::read(object) };
        let Findings { mut violations, warnings } = self.check_request(&request);
        if violations.is_empty() && *fits_schema {
            self.fleet.admit_request(request);
        }
        violations.retain(|it| it.reason != Reason::Unreadable || *fits_schema);
        let blame = |violation| Remark::violated(source, Some(reference), violation);
        self.found.problems.extend(violations.into_iter().map(blame));
        let warn = |warning| Remark::new(source, Some(reference), warning);
        self.found.warnings.extend(warnings.into_iter().map(warn));
    }

    fn check_request(&mut self, request: &StoredRequest) -> Findings {
        let (fleet, mut alone) = (&self.fleet, rules::check_request_alone(request, None));
        let is_usable = |name| fleet.profiles.get(name).is_some_and(Result::is_ok);
        let tenant = fleet.tenant_at(&request.home);
        if let Some(tenant) = tenant.filter(|it| it.spec.is_ok() && is_usable(it.profile_name())) {
            let mut found = fleet.check_request(tenant, request, Contents::default());
            found.warnings.retain(|warning| self.is_founded(tenant, warning));
            self.defer("what a tenant's other requests, and its workloads, take of its budget");
            return found;
        }
        match fleet
            .tenants
            .values()
            .find(|it| it.listed_namespaces().any(|name| *name == request.home))
        {
            Some(tenant) => {
                let mut state = NamespaceState::bare(&request.home);
                state.annotations.insert(names::HOME_NAMESPACE.into(), tenant.target.clone());
                alone.violations.push(rules::not_in_home(&request.home, Some(&state)));
            }
            None => self.defer(
                "each request's name and share, unless its tenant and profile are in the files",
            ),
        }
        alone
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::{
        super::tests::{check, reasons},
        *,
    };
    use crate::fixtures::{manifest, placed, request};

    fn team(limits: Value) -> Vec<Value> {
        let spec = json!({"profile": "p", "quota": {"hard": {"pods": 100}},
            "additionalNamespaces": [{"name": "dev", "quotaPercent": 20}]});
        let profile = manifest("TenantProfile", "p", json!({"namespaceRequests": limits}));
        vec![profile, manifest("PlatformTenant", "acme", spec)]
    }

    fn asking(name: &str, percent: i32) -> Value {
        request(name, json!({"quotaPercent": percent}))
    }

    #[test]
    fn requests_add_up_in_the_files_order() {
        let with = |max: i32, requests: &[Value]| {
            reasons(&[team(json!({"max": max, "maxQuotaPercent": 50})), requests.into()].concat())
        };
        assert_eq!(with(9, &[asking("b", 30), asking("a", 20)]), []);
        let over = [asking("b", 30), asking("a", 21), asking("c", 20)];
        assert_eq!(with(9, &over), [(4, Reason::OverBudget)]);
        assert_eq!(with(1, &[asking("b", 1), asking("a", 1)]), [(4, Reason::RequestLimitReached)]);
        assert_eq!(with(9, &[asking("dev", 1)]), [(3, Reason::NamespaceTaken)]);
        let astray = placed("tenant-acme--dev", asking("a", 1));
        assert_eq!(with(9, &[astray]), [(3, Reason::NotInHomeNamespace)]);
    }

    #[test]
    fn a_request_is_judged_only_as_far_as_the_files_tell() {
        let closed = [vec![asking("a", 1)], team(Value::Null)].concat();
        assert_eq!(reasons(&closed), [(1, Reason::RequestsNotAllowed)]);
        for partial in [&closed[..1], &[closed[0].clone(), closed[2].clone()]] {
            let found = check(partial);
            assert!(found.problems.is_empty(), "{found:?}");
            assert!(found.needs_cluster.iter().any(|it| it.contains("each request's")));
        }
        let bad = request("a", json!({"quota": {"hard": {"memory": "8GB"}}}));
        assert_eq!(reasons(&[bad]), [(1, Reason::InvalidQuantity)]);
    }
}
