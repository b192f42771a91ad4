-- Argo CD's health of a tenant or a NamespaceRequest, which it passes in as `obj`.
local status = obj.status or {}
local conditions = {}
for _, condition in ipairs(status.conditions or {}) do
  conditions[condition.type] = condition
end
local ready, stalled = conditions.Ready, conditions.Stalled

if ready == nil or status.observedGeneration ~= obj.metadata.generation then
  return { status = "Progressing", message = "Waiting for Tenure's controller" }
end
if stalled ~= nil and stalled.status == "True" then
  return { status = "Degraded", message = stalled.message }
end
if status.phase == "Degraded" then
  return { status = "Degraded", message = ready.message }
end
if ready.status == "True" and obj.metadata.deletionTimestamp == nil then
  return { status = "Healthy", message = ready.message }
end
return { status = "Progressing", message = ready.message }
