# A team: three namespaces under one budget. It needs the database provider.
apiVersion: tenure.dev/v1alpha1
kind: TenantProfile
metadata:
  name: team
spec:
  namespaceRequests: {max: 10, maxQuotaPercent: 20}
  networkIsolation: {enabled: true}
  limitRange:
    limits:
      - type: Container
        defaultRequest: {cpu: 100m, memory: 128Mi}
---
apiVersion: tenure.dev/v1alpha1
kind: PlatformTenant
metadata:
  name: hooli
spec:
  profile: team
  owners:
    - {kind: Group, name: hooli-admins}
  quota:
    hard: {requests.cpu: "40", requests.memory: 80Gi}
  database: {enabled: true}
  additionalNamespaces:
    - {name: dev}
    - {name: staging}
    - {name: prod, quotaPercent: 50, credentials: [Database]}
  access:
    - subject: {kind: Group, name: hooli-devs}
      role: edit
      namespaces: [dev, staging]
    - subject: {kind: Group, name: hooli-devs}
      role: view
      namespaces: [prod]
