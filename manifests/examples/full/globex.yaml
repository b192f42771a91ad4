# A tenant with every part. It needs the storage and database providers; where Keycloak is
# configured it also gets an Organization, to which `identity: {domains: [...]}` adds domains.
apiVersion: tenure.dev/v1alpha1
kind: PlatformTenant
metadata:
  name: globex
spec:
  displayName: Globex Corporation
  owners:
  - {kind: Group, name: globex-admins}
  storage:
    buckets:
    - {name: models, versioning: true}
    - {name: uploads}
  database: {enabled: true, connectionLimit: 50}
