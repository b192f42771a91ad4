# For the linter, selene: what Argo CD gives a health check.
globals:
  obj:
    any: true
