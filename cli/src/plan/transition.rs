//! One new or changed tenant: the controller's plan is run to its end, and told as an entry.

use anyhow::Result;
use jiff::Timestamp;
use tenure_shared::{
    gate::Policies,
    plan::{
        Mode, deletion,
        forecast::{Forecast, forecast, forecast_revocation},
    },
    rules,
    tenant::Tenant,
};

use super::{Action, Entry, changes, delete::Deletion, warnings};
use crate::{cluster::Cluster, contents::Contents, fleet::Fleet};

#[derive(Clone, Copy)]
pub struct Transition<'a> {
    /// As it would be once the files are applied.
    pub fleet: &'a Fleet,
    pub policies: &'a Policies,
    pub old: Option<&'a Tenant>,
    pub new: &'a Tenant,
}

impl Transition<'_> {
    pub async fn foresee(self, cluster: &Cluster, entry: &mut Entry) -> Result<()> {
        let Self { fleet, old, new, .. } = self;
        if new.deleted.is_some() {
            if old.is_some_and(deletion::destroys) && !deletion::destroys(new) {
                let warning = "it is being deleted, so it would be retained and go at once";
                entry.warnings.push(warning.into());
                return Deletion::of(fleet, &[]).take_down(cluster, new, entry).await;
            }
            entry.warnings.push("it is being deleted, and an apply does not undo that".into());
        }
        // One that only the files bring has no UID, and holds nothing yet.
        let existing = fleet.namespaces.get(&new.target).filter(|it| !it.uid.is_empty());
        let contents = match existing {
            Some(namespace) => Contents::read(cluster, &fleet.config, &namespace.name).await?,
            None => Contents::default(),
        };
        let end = self.tell(&contents, Timestamp::now(), entry);
        let forecast = end.as_ref().and_then(|end| end.namespaces.get(&new.target));
        if let Some((before, forecast)) = existing.zip(forecast) {
            warnings::ask_cluster(cluster, &fleet.config, before, &contents, forecast, entry).await;
        }
        Ok(())
    }

    /// `None` if the tenant is being let go, which no apply changes.
    fn tell(self, contents: &Contents, now: Timestamp, entry: &mut Entry) -> Option<Forecast> {
        let Self { fleet, policies, old, new } = self;
        let (config, mut tenant) = (&fleet.config, new.clone());
        if old.is_none() {
            // The API server takes neither from an export.
            (tenant.status, tenant.created) = (Default::default(), Some(now));
        }
        let mut observed = fleet.observed(&tenant, contents);
        observed.policies = policies.clone();
        let mut end = forecast(config, &tenant, observed.clone(), now);
        match end.plan.mode {
            Mode::Retain | Mode::Release => return None,
            Mode::Purge => end = forecast_revocation(config, &tenant, observed, now),
            Mode::Active | Mode::Waiting(_) | Mode::Held => {
                let mut advice =
                    rules::check(config, &tenant, fleet.surroundings(&tenant)).warnings;
                advice.retain(|it| !entry.warnings.contains(it));
                entry.warnings.extend(warnings::not_ready(&end.plan.status));
                entry.warnings.extend(advice);
            }
        }
        for (name, forecast) in &end.namespaces {
            let (before, after) = (fleet.namespaces.get(name), forecast.state.as_deref());
            let claim = after.and_then(|it| changes::of_namespace(config, &tenant, before, it));
            if claim.as_ref().is_some_and(|it| it.action == Action::Adopt)
                && tenant.key.is_platform()
            {
                entry.warnings.extend(warnings::foreign_bindings(contents));
            }
            entry.effects.extend(claim);
            entry.effects.extend(changes::of_objects(contents, &forecast.objects));
            let stranded = warnings::stranded_workloads(contents, forecast).into_iter();
            let tell = |workload| format!("the operator of {workload} would lose its access");
            entry.warnings.extend(stranded.map(tell));
        }
        entry.effects.extend(changes::of_providers(config, old, &tenant, &end.plan.providers));
        entry.warnings.extend(warnings::replaced_bucket_policies(config, &entry.effects));
        Some(end)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use tenure_shared::{
        api::TenantProfileSpec,
        config::{
            Config,
            StorageCredentials::{Iam, Rgw},
        },
        gate::Guard,
    };

    use super::*;
    use crate::{fixtures, plan::ObjectOutcome};

    fn enforcing(config: &Config) -> Policies {
        let mut enforced = Policies::default();
        for name in Guard::ALL.map(|guard| guard.policy(config)) {
            let object = |spec| json!({"metadata": {"name": name}, "spec": spec});
            let policy = object(json!({"validations": [{"expression": "x"}]}));
            let binding = object(json!({"policyName": name, "validationActions": ["Deny"]}));
            enforced.policies.push(serde_json::from_value(policy).unwrap());
            enforced.bindings.push(serde_json::from_value(binding).unwrap());
        }
        enforced
    }

    fn with_store() -> Config {
        let store = json!({"endpoint": "", "tenantEndpoint": "", "region": "", "bucketPrefix": "",
            "iamEndpoint": "", "stsEndpoint": "", "stsRoleArn": "", "stsDurationSeconds": 900,
            "pathStyle": true, "credentials": "iam",
            "timeoutSeconds": 1, "concurrency": 1, "resyncSeconds": 1});
        Config { storage: serde_json::from_value(store).unwrap(), ..Config::default() }
    }

    /// The plan for `acme` with the bucket `data`, and these annotations.
    fn with_annotations(annotations: serde_json::Value) -> Entry {
        let mut fleet = Fleet::default();
        fleet.config.storage = with_store().storage;
        fleet.profiles.insert("default".into(), Ok(TenantProfileSpec::default()));
        let new = &fixtures::acme(json!({"metadata": {"annotations": annotations},
            "spec": {"storage": {"buckets": [{"name": "data"}]}}}));
        let policies = &enforcing(&fleet.config);
        let change = Transition { fleet: &fleet, policies, old: Some(new), new };
        let mut entry = Entry::new(&(&new.key).into(), None, ObjectOutcome::Changed);
        change.tell(&Contents::default(), Timestamp::UNIX_EPOCH, &mut entry).unwrap();
        entry.effects.retain(|effect| effect.kind == "Bucket");
        entry
    }

    #[test]
    fn a_bucket_that_was_lost_is_not_promised_back_with_its_data() {
        let record = json!({"buckets": ["acme--data"], "withdrawn": ["acme--data"]}).to_string();
        let mut annotations = json!({"tenure.dev/provisioned-storage": record});
        let told = |annotations| json!(with_annotations(annotations).effects).to_string();
        assert!(told(annotations.clone()).contains("with its data"));
        annotations["tenure.dev/accept-loss"] = "storage".into();
        let accepted = told(annotations);
        assert!(accepted.contains("empty") && !accepted.contains("with its data"), "{accepted}");
    }

    #[test]
    fn adopting_a_bucket_warns_of_its_policy_only_in_ceph_rgw() {
        let warnings = |credentials, action: Action| {
            let mut config = with_store();
            config.storage.as_mut().unwrap().credentials = credentials;
            warnings::replaced_bucket_policies(&config, &[action.on("Bucket", "acme--data")])
        };
        assert!(warnings(Rgw, Action::Adopt)[0].contains("acme--data is another RGW user's"));
        assert!(
            warnings(Rgw, Action::Create).is_empty() && warnings(Iam, Action::Adopt).is_empty()
        );
    }

    #[test]
    fn nothing_is_foreseen_of_a_provider_whose_record_cannot_be_read() {
        let entry = with_annotations(json!({"tenure.dev/provisioned-storage": "{oops"}));
        assert!(entry.effects.is_empty(), "{}", json!(entry.effects));
        let warnings = entry.warnings.join("\n");
        assert!(
            warnings.contains("Degraded: annotation tenure.dev/provisioned-storage"),
            "{warnings}"
        );
        assert_eq!(with_annotations(json!({})).effects.len(), 1);
    }

    #[test]
    fn nothing_is_granted_or_provisioned_while_a_guard_is_missing() {
        let mut fleet = Fleet::default();
        let keycloak = json!({"url": "", "realm": "", "clientId": "", "groupsPrefix": "",
            "timeoutSeconds": 1, "concurrency": 1, "resyncSeconds": 1});
        fleet.config.identity = serde_json::from_value(keycloak).unwrap();
        fleet.profiles.insert("default".into(), Ok(TenantProfileSpec::default()));
        let new = &fixtures::acme(json!({}));
        let foresee = |policies: &Policies| {
            let change = Transition { fleet: &fleet, policies, old: None, new };
            let mut entry = Entry::new(&(&new.key).into(), None, ObjectOutcome::Created);
            change.tell(&Contents::default(), Timestamp::UNIX_EPOCH, &mut entry).unwrap();
            let makes = |kind| entry.effects.iter().any(|effect| effect.kind == kind);
            (["Namespace", "RoleBinding", "Organization"].map(makes), entry.warnings.join("\n"))
        };

        let mut policies = enforcing(&fleet.config);
        assert_eq!(foresee(&policies), ([true, true, true], String::new()));
        policies.policies.pop();
        let (made, warnings) = foresee(&policies);
        assert_eq!(made, [true, false, false]);
        assert!(warnings.contains("guard-controller is missing"), "{warnings}");
    }
}
