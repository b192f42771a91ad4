use proptest::{collection::vec, prelude::*};

use super::*;

/// Text that YAML or a terminal could take for something else.
const FOREIGN: &str =
    "(no|on|010|1e3|~|é|---|kind: x|[ :#'\"*&\n\r\t\u{1b}\u{85}\u{2028}\u{202e}\u{feff}]){1,5}";

proptest! {
    #![proptest_config(ProptestConfig { cases: 96, ..fixtures::seeded() })]

    #[test]
    fn any_tenant_gives_valid_manifests_that_starve_nobody_and_hide_nothing(
        name in "[a-z0-9][a-z0-9.-]{0,45}",
        used in vec(0..9u32, 1..5),
        (hard, scope) in (0..30u32, "Tenant|Namespace"),
        (key, text) in (FOREIGN, FOREIGN),
    ) {
        let namespaces: Vec<_> = (0..used.len()).map(|i| format!("n{i}")).collect();
        let spec = json!({
            "owners": [{"kind": "Group", "name": text}],
            "resourceQuotas": {"scope": scope, "items": [{"hard": {"pods": hard}}]},
            "namespaceOptions": {"additionalMetadata": {"annotations": {"note": text}}, &key: text},
        });
        let mut objects = vec![tenant(&name, &Vec::from_iter(namespaces.iter().map(String::as_str)), spec)];
        objects.extend(namespaces.iter().zip(&used).map(|(name, pods)| using(name, json!({"pods": pods}))));
        let import = import(&objects);
        prop_assert_eq!(&import.tenants[0].problems, &[""; 0]);
        prop_assert!(import.tenants[0].not_carried_over.iter().any(|it| it.field.contains(&key)));
        prop_assert!(!import.manifests().unwrap().contains(['\r', '\u{1b}', '\u{85}', '\u{2028}', '\u{202e}']), "it is raw");

        let spec = import.spec();
        let pods = |it: &Value| it["quota"]["hard"]["pods"].as_str().unwrap().parse::<u32>().unwrap();
        let mut shares: Vec<_> = spec["additionalNamespaces"].as_array().into_iter().flatten().map(pods).collect();
        shares.insert(0, pods(&spec) - shares.iter().sum::<u32>());
        prop_assert!(shares.iter().zip(&used).all(|(share, used)| share >= used));
        let allowed = match &*scope {
            "Tenant" => hard.max(used.iter().sum()),
            _ => used.iter().map(|it| hard.max(*it)).sum(),
        };
        prop_assert_eq!(pods(&spec), allowed);
    }
}
