//! Tenure's admission webhook: `server` speaks TLS, `review` speaks AdmissionReview, `rules` decide.

pub mod cluster;
pub mod review;
pub mod rules;
pub mod server;
pub mod verdict;
