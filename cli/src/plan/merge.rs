//! The merge patch that client-side `kubectl apply` sends for a custom resource.

use serde_json::Value;

pub const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

/// Sets all that is `written`, and removes what the last apply set and this one does not. What
/// others set, such as a default or a `kubectl patch`, stays.
pub fn patch(last_applied: &Value, written: &Value) -> Value {
    let (Value::Object(last), Value::Object(fields)) = (last_applied, written) else {
        return written.clone();
    };
    let dropped = last.keys().filter(|key| !fields.contains_key(*key));
    let set = fields.iter().map(|(key, value)| (key.clone(), patch(&last_applied[key], value)));
    Value::Object(dropped.map(|key| (key.clone(), Value::Null)).chain(set).collect())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    fn spec() -> impl Strategy<Value = Value> {
        let map = |inner| prop::collection::vec(("[abc]", inner), 0..3).prop_map(Value::from_iter);
        map((0..3).prop_map(Value::from).prop_recursive(3, 12, 3, map).boxed())
    }

    proptest! {
        #![proptest_config(crate::fixtures::seeded())]

        #[test]
        fn an_apply_leaves_what_is_written_and_what_others_set(last in spec(), written in spec()) {
            let (mut live, mut expected) = (last.clone(), written.clone());
            (live["others"], expected["others"]) = (json!(1), json!(1));
            json_patch::merge(&mut live, &patch(&last, &written));
            prop_assert_eq!(live, expected);
        }
    }
}
