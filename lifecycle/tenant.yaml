# A PlatformTenant's spec, for `tenure-lifecycle create umbrella --spec tenant.yaml`.
displayName: Umbrella
owners:
- {kind: Group, name: umbrella-admins}
storage:
  buckets:
  - {name: reports}
database: {enabled: true}
