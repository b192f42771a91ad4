//! Kubernetes quantities, compared by value: `2048Mi` and `2Gi` are the same amount.

use std::{borrow::Cow, fmt};

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

const MAX_LENGTH: usize = 32;

/// The quantities that are not negative, for schemas.
pub const PATTERN: &str =
    r"^\+?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,2})?$";

/// A quantity as its author wrote it, which may not be a valid one.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Amount(String);

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum AmountError {
    #[error("is not a quantity")]
    Unparsable,
    #[error("is negative")]
    Negative,
    #[error("is too large")]
    TooLarge,
}

impl Amount {
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The value in thousandths, rounded up as the API server rounds quotas and limits.
    pub fn millis(&self) -> Result<u128, AmountError> {
        use AmountError::*;
        if self.0.len() > MAX_LENGTH {
            return Err(Unparsable);
        }
        let unsigned = self.0.strip_prefix(['+', '-']).unwrap_or(&self.0);
        let end = unsigned.find(|c: char| !c.is_ascii_digit() && c != '.');
        let (number, suffix) = unsigned.split_at(end.unwrap_or(unsigned.len()));
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        let digits: u128 = format!("{whole}{fraction}").parse().map_err(|_| Unparsable)?;
        let (twos, tens) = scale(suffix).ok_or(Unparsable)?;
        if digits == 0 {
            return Ok(0);
        }
        if self.0.starts_with('-') {
            return Err(Negative);
        }
        let digits = digits.checked_mul(1 << twos).ok_or(TooLarge)?;
        let tens = tens + 3 - fraction.len() as i32;
        let millis = match 10u128.checked_pow(tens.unsigned_abs()) {
            Some(power) if tens < 0 => Some(digits.div_ceil(power)),
            None if tens < 0 => Some(1),
            power => power.and_then(|power| digits.checked_mul(power)),
        };
        // Above this the API server clamps the value, and would never store what was asked.
        millis.filter(|millis| *millis <= i64::MAX as u128 * 1000).ok_or(TooLarge)
    }

    /// False unless both are valid.
    pub fn exceeds(&self, other: &Amount) -> bool {
        matches!((self.millis(), other.millis()), (Ok(this), Ok(other)) if this > other)
    }
}

/// A suffix as powers of two and of ten.
fn scale(suffix: &str) -> Option<(u32, i32)> {
    const BINARY: [&str; 7] = ["", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];
    const DECIMAL: [&str; 10] = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"];
    if let Some(i) = BINARY.iter().position(|known| *known == suffix) {
        return Some((10 * i as u32, 0));
    }
    if let Some(i) = DECIMAL.iter().position(|known| *known == suffix) {
        return Some((0, 3 * i as i32 - 9));
    }
    Some((0, suffix.strip_prefix(['e', 'E'])?.parse::<i8>().ok()?.into()))
}

impl From<&str> for Amount {
    fn from(text: &str) -> Self {
        Self(text.into())
    }
}

impl From<&Value> for Amount {
    fn from(value: &Value) -> Self {
        Self(value.as_str().map_or_else(|| value.to_string(), String::from))
    }
}

impl fmt::Display for Amount {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

// Any value decodes, so that a bad one is reported beside the object's other mistakes.
impl<'de> Deserialize<'de> for Amount {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Value::deserialize(deserializer).map(|value| Self::from(&value))
    }
}

impl JsonSchema for Amount {
    fn schema_name() -> Cow<'static, str> {
        "Amount".into()
    }

    // Untyped, because `int-or-string` refuses the unquoted 0.5 that a ResourceQuota accepts.
    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"x-kubernetes-preserve-unknown-fields": true, "maxLength": MAX_LENGTH})
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::{AmountError::*, *};

    fn millis(text: &str) -> Result<u128, AmountError> {
        Amount::from(text).millis()
    }

    #[test]
    fn spellings_of_one_value_are_equal() {
        for (a, b) in [
            ("2048Mi", "2Gi"),
            ("1000m", "1"),
            ("0.5", "500m"),
            (".5", "5e-1"),
            ("0.0001", "1m"),
            ("1e3", "1k"),
            ("1.5Gi", "1536Mi"),
            ("+1.", "1"),
            ("-0", "0"),
        ] {
            assert_eq!(millis(a).unwrap(), millis(b).unwrap(), "{a} and {b}");
        }
        assert_eq!(millis("1Ki"), Ok(1_024_000));
    }

    #[test]
    fn bad_amounts_say_why() {
        for text in ["", "8GB", "1K", "1.2.3", "Gi", "1 Gi", ".", "1e", "true", "--1"] {
            assert_eq!(millis(text), Err(Unparsable), "{text}");
        }
        assert_eq!(millis("-1"), Err(Negative));
        assert_eq!(millis("1e99"), Err(TooLarge));
        assert_eq!(millis("8Ei"), Err(TooLarge));
        assert!(millis("7Ei").is_ok());
    }

    proptest! {
        #![proptest_config(crate::fixtures::seeded())]

        #[test]
        fn any_text_is_judged_within_range(text in "[-+0-9.eEKMGimnu é]{0,36}") {
            prop_assert!(millis(&text).map_or(true, |value| value <= i64::MAX as u128 * 1000));
        }

        #[test]
        fn units_scale_exactly(n in 0u32..1_000_000) {
            let n = u128::from(n);
            prop_assert_eq!(millis(&format!("{n}Gi")), Ok(n * 1000 * (1 << 30)));
            prop_assert_eq!(millis(&format!("{n}u")), Ok(n.div_ceil(1000)));
        }
    }
}
