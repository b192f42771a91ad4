//! Creating and changing a NamespaceRequest. Requests that race are settled by the controller.

use kube::api::DynamicObject;
use tenure_shared::{
    plan::{Observed, ObservedNamespace},
    process,
    request::StoredRequest,
    rules, team,
    tenant::Tenant,
};

use crate::{
    cluster::{Cluster, Read},
    verdict::Verdict,
};

pub async fn validate(
    cluster: &Cluster,
    object: &DynamicObject,
    old: Option<&DynamicObject>,
) -> kube::Result<Verdict> {
    let (request, old) = (StoredRequest::read(object), old.map(StoredRequest::read));
    let mut found = rules::check_request_alone(&request, old.as_ref());
    if !found.violations.is_empty() || !rules::changes_share(&request, old.as_ref()) {
        return Ok(found.into());
    }
    let (config, home) = (&cluster.config, cluster.namespace(&request.home, Read::Live).await?);
    let mark = home.as_ref().filter(|it| it.origin().is_none()).and_then(|it| it.mark());
    let mark =
        mark.filter(|it| it.tenant.is_platform() && it.installation == config.installation_id);
    let stray = rules::not_in_home(&request.home, home.as_deref());
    let Some(mark) = mark.filter(|mark| !mark.retained) else {
        return Ok(Verdict::Deny(vec![stray]));
    };
    let Some(tenant) = process::read_tenant(&cluster.client, config, &mark.tenant).await? else {
        // A restore tries each object once, and may bring the tenant later.
        found.warnings.push(format!("{} does not exist, so this waits for it", mark.tenant));
        return Ok(found.into());
    };
    let mut observed = observe(cluster, &tenant, &request).await?;
    observed.namespaces.entry(request.home.clone()).or_default().state = home;
    Ok(rules::check_request(config, &tenant, &request, old.as_ref(), observed).into())
}

async fn observe(
    cluster: &Cluster,
    tenant: &Tenant,
    request: &StoredRequest,
) -> kube::Result<Observed> {
    let (config, client) = (&cluster.config, &cluster.client);
    let own = config.additional_namespace(&tenant.slug, &request.name);
    let mut home = ObservedNamespace::default();
    let (profile, requests, marked, state, ()) = futures::try_join!(
        cluster.profile(tenant.profile_name(), Read::Live),
        process::read_requests(client, &tenant.target),
        cluster.marked_namespaces(tenant),
        cluster.namespace(&own, Read::Live),
        process::read_quota(client, &tenant.target, &mut home),
    )?;
    let mut observed =
        Observed { profile: profile.map(|it| it.spec.clone()), ..Default::default() };
    for name in team::namespaces_of(config, tenant, marked.iter().map(|it| &**it), &requests) {
        let state = cluster.namespace(&name, Read::Cached).await?;
        observed.namespaces.insert(name, ObservedNamespace { state, ..Default::default() });
    }
    observed.namespaces.insert(own, ObservedNamespace { state, ..Default::default() });
    observed.namespaces.insert(tenant.target.clone(), home);
    observed.requests.all = requests;
    Ok(observed)
}
