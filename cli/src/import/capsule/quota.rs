//! Capsule's quotas as one budget, split so that no namespace has less than it uses.

use std::collections::BTreeSet;

use tenure_shared::{
    amount::Amount,
    api::{Amounts, Quota},
    team::amounts::spell,
    violation::some_of,
};

use super::{Draft, inventory::is_scoped};
use crate::import::{check::refusal, fields::is_blank};

/// Each namespace's share of one key, in thousandths, with the home first. `whole` limits them
/// together, and `each` every one by itself. Use that is above a limit raises it.
fn split(key: &str, whole: Option<u128>, each: Option<u128>, used: &[u128]) -> Vec<u128> {
    let own: Option<Vec<_>> = each.map(|each| used.iter().map(|it| each.max(*it)).collect());
    if let Some(own) = own.filter(|it| whole.is_none_or(|whole| it.iter().sum::<u128>() <= whole)) {
        return own;
    }
    let in_use: u128 = used.iter().sum();
    let whole = whole.unwrap_or_default().max(in_use);
    let spare = (whole - in_use) / used.len() as u128;
    let unit = match key {
        "cpu" | "requests.cpu" | "limits.cpu" => 1,
        _ if key.ends_with("memory") || key.ends_with("storage") || key.contains("hugepages-") => {
            1000 << 20
        }
        _ => 1000,
    };
    let mut shares: Vec<_> = used.iter().map(|it| ((it + spare) / unit * unit).max(*it)).collect();
    shares[0] = whole - shares[1..].iter().sum::<u128>();
    shares
}

impl Draft<'_> {
    pub(super) fn carry_quota(&mut self) {
        let (mut whole, mut each) = (Amounts::new(), Amounts::new());
        let scope = self.fields.take::<String>("/spec/resourceQuotas/scope");
        for at in self.fields.items("/spec/resourceQuotas/items") {
            match scope.as_deref() {
                Some("Namespace") => self.read_quota(&at, &mut each),
                None | Some("Tenant") => self.read_quota(&at, &mut whole),
                Some(other) => self.fields.omit(&at, format!("the scope {other} is not known")),
            }
        }
        for rule in self.fields.items("/spec/rules") {
            for at in self.fields.items(&format!("{rule}/quota")) {
                if is_blank(self.fields.get(&format!("{rule}/namespaceSelector"))) {
                    self.fields.carry(&format!("{at}/name"));
                    self.read_quota(&at, &mut whole);
                } else {
                    self.fields
                        .omit(&at, "it limits some of the namespaces, and a budget covers all");
                }
            }
        }
        if !whole.is_empty() || !each.is_empty() {
            self.share_out(&whole, &each);
        }
    }

    /// Every item is enforced, so the lowest amount of a key counts.
    fn read_quota(&mut self, at: &str, into: &mut Amounts) {
        if is_scoped(self.fields.get(at)) {
            return self
                .fields
                .omit(at, "Tenure's quota has no scopes; make this ResourceQuota yourself");
        }
        for key in ["scopes", "scopeSelector"] {
            self.fields.carry(&format!("{at}/{key}"));
        }
        for (key, at) in self.fields.entries(&format!("{at}/hard")) {
            let amount = Amount::from(self.fields.get(&at));
            let hard = [(key.to_owned(), amount.clone())].into();
            if let Some(why) = refusal(|it| it.quota = Some(Quota { hard })) {
                self.fields.omit(&at, why);
                continue;
            }
            self.fields.carry(&at);
            if into.get(key).is_none_or(|known| known.exceeds(&amount)) {
                into.insert(key.into(), amount);
            }
        }
    }

    fn share_out(&mut self, whole: &Amounts, each: &Amounts) {
        let mut budget = Amounts::new();
        let [mut pooled, mut uncounted, mut raised, mut empty] = [const { Vec::new() }; 4];
        for key in BTreeSet::from_iter(whole.keys().chain(each.keys())) {
            let written = [whole.get(key), each.get(key)];
            let [whole, each] = written.map(|it| it?.millis().ok());
            let used = |namespace| self.inventory.used.get(namespace)?.get(key).copied();
            let counted: Vec<_> = self.members.iter().map(|it| used(it.namespace)).collect();
            let mut used: Vec<_> = counted.iter().map(|it| it.unwrap_or_default()).collect();
            // A tenant that adopts nothing still has a home.
            used.resize(used.len().max(1), 0);

            let shares = split(key, whole, each, &used);
            let total: u128 = shares.iter().sum();
            let as_written = |millis| {
                let same = written.into_iter().flatten().find(|it| it.millis() == Ok(millis));
                same.cloned().unwrap_or_else(|| spell(key, millis))
            };
            budget.insert(key.clone(), as_written(total));
            for (entry, share) in self.spec.additional_namespaces.iter_mut().zip(&shares[1..]) {
                entry.quota.get_or_insert_default().hard.insert(key.clone(), as_written(*share));
            }

            if whole.is_some_and(|it| total > it)
                || each.is_some_and(|each| used.iter().any(|it| *it > each))
            {
                raised.push(key.clone());
            }
            if shares.len() > 1 && whole.is_some_and(|it| total >= it) {
                (if counted.contains(&None) { &mut uncounted } else { &mut pooled })
                    .push(key.clone());
                let starved = self.members.iter().zip(&shares).filter(|it| *it.1 == 0 && total > 0);
                empty.extend(starved.map(|(member, _)| format!("{key} in {}", member.namespace)));
            }
        }
        self.spec.quota = Some(Quota { hard: budget });

        let apart = each
            .keys()
            .filter(|it| self.members.len() > 1 && !pooled.contains(it) && !uncounted.contains(it));
        for (keys, note) in [
            (
                apart.cloned().collect(),
                "each namespace keeps its own quota, and the budget is their sum",
            ),
            (
                pooled,
                "each namespace gets a fixed share: what it uses now, and an equal part of the rest",
            ),
            (
                uncounted,
                "the use is not known, so the budget is split equally and a busy namespace may get too little; check the shares",
            ),
            (
                raised,
                "more is in use than Capsule's quota allows, so the budget is raised to that use",
            ),
            (empty, "it is 0, because too little is spare to give each namespace some"),
        ] {
            if !keys.is_empty() {
                self.notes.push(format!("quota {}: {note}", some_of(keys, ", ")));
            }
        }
    }
}
