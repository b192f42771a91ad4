apiVersion: v2
name: tenure
description: Turns one Kubernetes object into a complete tenant, and takes it down again safely
type: application
version: 0.1.0
appVersion: 0.1.0
# ValidatingAdmissionPolicy is stable from 1.30.
kubeVersion: ">=1.30.0-0"
keywords: [multi-tenancy, operator, admission-webhook]
annotations:
  artifacthub.io/license: Apache-2.0
