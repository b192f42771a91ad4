//! One scrape of a Prometheus endpoint.

use anyhow::Result;

use crate::ca::http_get;

/// The text that `/metrics` served.
pub struct Metrics(pub String);

impl Metrics {
    pub fn scrape(url: &str) -> Result<Self> {
        http_get(url).map(Self)
    }

    /// The sum of the series that match, such as `tenure_tenants{phase="Ready"}`, if any does.
    pub fn get(&self, selector: &str) -> Option<f64> {
        let (name, wanted) = split(selector);
        let matching = self.0.lines().filter_map(|line| {
            let (series, value) = line.rsplit_once(' ')?;
            let (found, labels) = split(series);
            let matches = found == name && wanted.iter().all(|label| labels.contains(label));
            value.parse::<f64>().ok().filter(|_| matches)
        });
        matching.reduce(|a, b| a + b)
    }

    /// [`Self::get`] for a counter, which is absent until it first counts.
    pub fn count(&self, selector: &str) -> f64 {
        self.get(selector).unwrap_or(0.0)
    }
}

fn split(series: &str) -> (&str, Vec<&str>) {
    let (name, labels) = series.split_once('{').unwrap_or((series, ""));
    let labels = labels.trim_end_matches('}').split(',').map(str::trim);
    (name, labels.filter(|label| !label.is_empty()).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_selector_sums_the_series_that_it_matches() {
        let text = "# TYPE a counter\na{x=\"1\",y=\"1\"} 2\na{x=\"2\",y=\"1\"} 3\na_sum 7\n";
        let metrics = Metrics(text.into());
        assert_eq!(metrics.get("a"), Some(5.0));
        assert_eq!(metrics.get(r#"a{x="2"}"#), Some(3.0));
        assert_eq!(metrics.get(r#"a{x="3"}"#), None);
    }
}
