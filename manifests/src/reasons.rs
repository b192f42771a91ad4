//! The page of reasons: one table for each topic.

use tenure_shared::reason::Reason;

const INTRODUCTION: &str = "\
# Reasons

To see why a tenant is not Ready, ask for its reason and look it up below:

```sh
kubectl get platformtenant acme -o jsonpath='{.status.conditions[?(@.type==\"Ready\")].reason}'
```

A reason is a fixed word that programs can match on. Conditions and Events carry one, and a denial
ends with one in brackets. A later release may add reasons, but never renames one. The message beside
a reason is for people, and may change. A tenant that was stored before a rule came to apply to it
shows that rule's reason in its conditions.

This page is generated from the code by `make generate`.
";

pub fn page() -> String {
    let mut page = INTRODUCTION.to_owned();
    for (topic, reasons) in Reason::BY_TOPIC {
        page += &format!("\n## {topic}\n\n| Reason | Meaning |\n|---|---|\n");
        for reason in *reasons {
            page += &format!("| `{reason}` | {} |\n", reason.meaning());
        }
    }
    page
}
