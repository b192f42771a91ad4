//! The words that are stored in objects, or that users script against.

use tenure_shared::allowlist::Access;
use tenure_shared::api::{
    self, DeletionPolicy, DeletionStage, LimitType, OwnerKind, Part, Phase, PodSecurity,
};
use tenure_shared::plan::{children::ChildKind, reasons};
use tenure_shared::tenant::{TenantKey, TenantKind};
use tenure_shared::violation::Reason;
use tenure_shared::{config, names, namespace};

/// Each variant is shown as the name that it was released under.
macro_rules! shown_by_name {
    ($($type:ident: $($variant:ident),+;)+) => {
        $($(assert_eq!($type::$variant.to_string(), stringify!($variant));)+)+
    };
}

#[test]
fn kinds_parts_phases_stages_and_reasons_are_shown_as_released() {
    shown_by_name! {
        Access: Read, Write;
        ChildKind: ResourceQuota, LimitRange, NetworkPolicy, Role, RoleBinding;
        DeletionPolicy: Delete, Retain;
        DeletionStage: Waiting, Held, Purging, Retaining;
        LimitType: Container, Pod, PersistentVolumeClaim;
        OwnerKind: User, Group, ServiceAccount;
        Part: Namespace, Identity, Storage, Database;
        Phase: Pending, Provisioning, Ready, Degraded, Terminating;
        TenantKind: PlatformTenant, NamespaceTenant, OpenBaoTenant;
        Reason: Unreadable, UnknownField, InvalidField, Duplicate, Immutable, InvalidName,
            InvalidSlug, SlugTaken, InvalidNamespace, ProtectedNamespace, NamespaceNotDerived,
            NamespaceTaken, NamespaceClaimed, ProfileNotFound, InvalidProfile, PodSecurityTooLoose,
            InvalidQuantity, InvalidQuota, QuotaAboveCeiling, InvalidLimits, InvalidOwner,
            InvalidMetadata, InvalidDomain, InvalidBucket, ProviderNotConfigured, InvalidRecord,
            ForeignTarget, ProfileClosed, SelfServiceValues, AdoptionForbidden, DeletionProtected,
            InvalidSecretName, ReservedSecret, SecretAccessForbidden, TenantTerminating, GateClosed,
            TenantsRemain;
    }
    let levels = [
        PodSecurity::Unmanaged,
        PodSecurity::Privileged,
        PodSecurity::Baseline,
        PodSecurity::Restricted,
    ];
    assert_eq!(
        levels.map(|it| it.to_string()),
        ["unmanaged", "privileged", "baseline", "restricted"]
    );
    let parts = [Part::Namespace, Part::Identity, Part::Storage, Part::Database];
    assert_eq!(parts.map(Part::key), ["namespace", "identity", "storage", "database"]);
    assert_eq!(
        parts.map(Part::condition),
        ["NamespaceReady", "IdentityReady", "StorageReady", "DatabaseReady"]
    );
    let key = |mark| -> TenantKey { tenure_shared::mark::Mark::parse(mark).unwrap().tenant };
    assert_eq!(
        key("v1/default/PlatformTenant//acme-corp/acme").to_string(),
        "PlatformTenant acme-corp"
    );
    assert_eq!(
        key("v1/default/NamespaceTenant/team-a/home/").to_string(),
        "NamespaceTenant team-a/home"
    );
}

#[test]
fn names_and_reasons_keep_their_text() {
    assert_eq!(api::GROUP, "tenure.dev");
    assert_eq!(api::API_VERSION, "tenure.dev/v1alpha1");
    assert_eq!(api::DEFAULT_PROFILE, "default");
    assert_eq!(api::READY, "Ready");
    assert_eq!(api::SECRET_ACCESS_READY, "SecretAccessReady");
    assert_eq!(config::OPENBAO_OPERATOR, "openbao-operator");
    assert_eq!(names::FIELD_MANAGER, "tenure");
    assert_eq!(names::CLEANUP_FINALIZER, "tenure.dev/cleanup");
    assert_eq!(names::OPENBAO_FINALIZER, "openbao.org/openbaotenant-finalizer");
    assert_eq!(names::WORKLOADS_FINALIZER, "tenure.dev/workloads");
    assert_eq!(names::INSTALLATION_LABEL, "tenure.dev/installation");
    assert_eq!(names::TENANT_LABEL, "tenure.dev/tenant");
    assert_eq!(names::OWNER, "tenure.dev/owner");
    assert_eq!(names::MANAGED_LABELS, "tenure.dev/managed-labels");
    assert_eq!(names::MANAGED_ANNOTATIONS, "tenure.dev/managed-annotations");
    assert_eq!(names::FOUND_WHEN_CLAIMED, "tenure.dev/found-when-claimed");
    assert_eq!(names::CONFIRM_DELETE, "tenure.dev/confirm-delete");
    assert_eq!(names::ACCEPT_LOSS, "tenure.dev/accept-loss");
    assert_eq!(names::CANARY, "tenure.dev/canary");
    assert_eq!(names::UNINSTALL_CHECK, "tenure.dev/uninstall-check");
    assert_eq!(names::QUOTA, "tenure-quota");
    assert_eq!(names::LIMITS, "tenure-limits");
    assert_eq!(names::ISOLATION, "tenure-isolation");
    assert_eq!(names::OWNERS, "tenure-owners");
    assert_eq!(names::GROUP_ADMINS, "tenure-group-admins");
    assert_eq!(names::GROUP_MEMBERS, "tenure-group-members");
    assert_eq!(names::STORAGE_SECRET, "tenure-storage");
    assert_eq!(names::DATABASE_SECRET, "tenure-database");
    assert_eq!(names::RESERVED_SECRET_PREFIX, "tenure-");
    assert_eq!(namespace::POD_SECURITY_PREFIX, "pod-security.kubernetes.io/");
    assert_eq!(reasons::NAMESPACE_MISSING, "NamespaceMissing");
    assert_eq!(reasons::KUBERNETES_ERROR, "KubernetesError");
    assert_eq!(reasons::GATE_CLOSED, "GateClosed");
    assert_eq!(reasons::WORKLOAD_FAILED, "WorkloadFailed");
    assert_eq!(reasons::GRACE_PERIOD, "GracePeriod");
    assert_eq!(reasons::DELETION_HELD, "DeletionHeld");
    assert_eq!(reasons::WORKLOADS_REMAIN, "WorkloadsRemain");
    assert_eq!(reasons::PROVIDER_UNAVAILABLE, "ProviderUnavailable");
    assert_eq!(reasons::PROVIDER_ACCESS_DENIED, "ProviderAccessDenied");
    assert_eq!(reasons::PROVIDER_ERROR, "ProviderError");
    assert_eq!(reasons::PROVIDER_SECRET_UNUSABLE, "ProviderSecretUnusable");
    assert_eq!(reasons::NOT_OWNED, "NotOwned");
    assert_eq!(reasons::KEYS_NOT_WORKING, "KeysNotWorking");
    assert_eq!(reasons::WAITING_FOR_CLOUDNATIVE_PG, "WaitingForCloudNativePG");
    assert_eq!(reasons::CLOUDNATIVE_PG_ERROR, "CloudNativePGError");
}
