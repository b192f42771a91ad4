//! One workload operator's access to one namespace.

use std::collections::BTreeSet;

use super::children::{Child, ChildKind, ObservedChild, Subject};
use crate::{
    allowlist::{self, Access, Allowlist},
    config::WorkloadOperator,
    mark::Mark,
    names,
};

pub struct OperatorAccess<'a> {
    pub name: &'a str,
    pub operator: &'a WorkloadOperator,
    pub mark: &'a Mark,
    pub allowlist: &'a Allowlist,
    /// While there are workloads, the access is pinned so that it outlives them.
    pub has_workloads: bool,
    /// What grants access now.
    pub seen: &'a [&'a ObservedChild],
}

impl OperatorAccess<'_> {
    /// All that the workloads need. Only for an open gate.
    pub fn wanted(&self) -> Vec<Child> {
        let mut children = self.tenant_role(true);
        for access in Access::ALL {
            children.extend(self.allowlist_role(
                access,
                &self.allowlist.names(access),
                self.operator.unscoped_secret_create,
            ));
        }
        children
    }

    /// What they need and already have, so applying it can only narrow an allowlist. The tenant
    /// Role holds no Secrets, and is created if `may_grant`.
    pub fn narrowed(&self, may_grant: bool) -> Vec<Child> {
        let mut children = self.tenant_role(may_grant);
        for access in Access::ALL {
            let unscoped =
                self.operator.unscoped_secret_create && self.allows(access, "create", None);
            children.extend(self.allowlist_role(access, &self.granted(access), unscoped));
        }
        children
    }

    /// The Secrets that are needed and not yet granted.
    pub fn waiting(&self) -> BTreeSet<String> {
        Access::ALL
            .into_iter()
            .flat_map(|access| &self.allowlist.names(access) - &self.granted(access))
            .collect()
    }

    /// The Secrets that are both needed and granted.
    pub fn granted(&self, access: Access) -> BTreeSet<String> {
        let mut names = self.allowlist.names(access);
        let binding = self.binding(access.binding(self.name), &access.role(self.name));
        let is_bound =
            binding.narrowed_to(self.find(ChildKind::RoleBinding, &binding.name)).as_ref()
                == Some(&binding);
        names.retain(|name| {
            is_bound && access.verbs().iter().all(|verb| self.allows(access, verb, Some(name)))
        });
        names
    }

    fn allows(&self, access: Access, verb: &str, secret: Option<&str>) -> bool {
        let role = self.find(ChildKind::Role, &access.role(self.name));
        role.is_some_and(|role| allowlist::allows(&role.rules, verb, secret))
    }

    fn find(&self, kind: ChildKind, name: &str) -> Option<&ObservedChild> {
        self.seen.iter().copied().find(|seen| seen.kind == kind && seen.name == name)
    }

    fn tenant_role(&self, may_create: bool) -> Vec<Child> {
        let role = names::tenant_role(self.name);
        let binding = self.binding(format!("{role}binding"), &role);
        let mut children =
            vec![self.pin(Child::role(role, self.mark, &self.operator.rules)), binding];
        children.retain(|child| may_create || self.find(child.kind, &child.name).is_some());
        children
    }

    fn allowlist_role(
        &self,
        access: Access,
        secrets: &BTreeSet<String>,
        unscoped_create: bool,
    ) -> Vec<Child> {
        let Some(rules) = access.rules(secrets, unscoped_create) else { return Vec::new() };
        let role = access.role(self.name);
        let binding = self.binding(access.binding(self.name), &role);
        vec![self.pin(Child::role(role, self.mark, &rules)), binding]
    }

    fn binding(&self, name: String, role: &str) -> Child {
        let account = &self.operator.service_account;
        let subject = Subject::account(&account.namespace, &account.name);
        self.pin(Child::binding(name, self.mark, "Role", role, &[subject]))
    }

    fn pin(&self, child: Child) -> Child {
        Child { pinned: self.has_workloads, ..child }
    }
}
