# Generated from shared/src/api by `make generate`.
- expression: "oldObject != null && object.?spec.orValue({}) == oldObject.?spec.orValue({}) ? [] : [object.?spec.orValue({})].filter(self, !(!has(self.quota) || !has(self.quota.hard) || !has(self.quotaCeiling) || self.quota.hard.all(k, !(k in self.quotaCeiling) || quantity(string(self.quota.hard[k])).compareTo(quantity(string(self.quotaCeiling[k]))) <= 0))).map(self, 'spec.quota.hard: a quota is above its quotaCeiling; lower the quota or raise the ceiling')"
  name: amountRule1
- expression: "oldObject != null && object.?spec.?quota.?hard.orValue({}) == oldObject.?spec.?quota.?hard.orValue({}) ? [] : [object.?spec.?quota.?hard.orValue({})].filter(self, !(self.all(k, k.matches('cpu|memory|storage|hugepages-') || quantity(string(self[k])).isInteger()))).map(self, 'spec.quota.hard: a count is not a whole number; round it')"
  name: amountRule2
- expression: "oldObject != null && object.?spec.?quotaCeiling.orValue({}) == oldObject.?spec.?quotaCeiling.orValue({}) ? [] : [object.?spec.?quotaCeiling.orValue({})].filter(self, !(self.all(k, k.matches('cpu|memory|storage|hugepages-') || quantity(string(self[k])).isInteger()))).map(self, 'spec.quotaCeiling: a count is not a whole number; round it')"
  name: amountRule3
- expression: "oldObject != null && object.?spec.?limitRange.?limits.orValue([]) == oldObject.?spec.?limitRange.?limits.orValue([]) ? [] : object.?spec.?limitRange.?limits.orValue([]).filter(self, !(!has(self.maxLimitRequestRatio) || self.maxLimitRequestRatio.all(k, quantity(string(self.maxLimitRequestRatio[k])).compareTo(quantity('1')) >= 0))).map(self, 'spec.limitRange.limits[' + string(self.type) + ']: a maxLimitRequestRatio is below 1; raise it')"
  name: amountRule4
- expression: "oldObject != null && object.?spec.?limitRange.?limits.orValue([]) == oldObject.?spec.?limitRange.?limits.orValue([]) ? [] : object.?spec.?limitRange.?limits.orValue([]).filter(self, !(!has(self.default) || !has(self.defaultRequest) || self.defaultRequest.all(k, !k.contains('/') || !(k in self.default) || quantity(string(self.defaultRequest[k])).compareTo(quantity(string(self.default[k]))) >= 0))).map(self, 'spec.limitRange.limits[' + string(self.type) + ']: an extended resource cannot be overcommitted; make its default and defaultRequest equal')"
  name: amountRule5
- expression: "oldObject != null && object.?spec.?limitRange.?limits.orValue([]) == oldObject.?spec.?limitRange.?limits.orValue([]) ? [] : object.?spec.?limitRange.?limits.orValue([]).filter(self, !(!has(self.min) || !has(self.defaultRequest) || self.min.all(k, !(k in self.defaultRequest) || quantity(string(self.min[k])).compareTo(quantity(string(self.defaultRequest[k]))) <= 0))).map(self, 'spec.limitRange.limits[' + string(self.type) + ']: min is above defaultRequest; lower the one or raise the other')"
  name: amountRule6
- expression: "oldObject != null && object.?spec.?limitRange.?limits.orValue([]) == oldObject.?spec.?limitRange.?limits.orValue([]) ? [] : object.?spec.?limitRange.?limits.orValue([]).filter(self, !(!has(self.min) || !has(self.default) || self.min.all(k, !(k in self.default) || quantity(string(self.min[k])).compareTo(quantity(string(self.default[k]))) <= 0))).map(self, 'spec.limitRange.limits[' + string(self.type) + ']: min is above default; lower the one or raise the other')"
  name: amountRule7
- expression: "oldObject != null && object.?spec.?limitRange.?limits.orValue([]) == oldObject.?spec.?limitRange.?limits.orValue([]) ? [] : object.?spec.?limitRange.?limits.orValue([]).filter(self, !(!has(self.min) || !has(self.max) || self.min.all(k, !(k in self.max) || quantity(string(self.min[k])).compareTo(quantity(string(self.max[k]))) <= 0))).map(self, 'spec.limitRange.limits[' + string(self.type) + ']: min is above max; lower the one or raise the other')"
  name: amountRule8
- expression: "oldObject != null && object.?spec.?limitRange.?limits.orValue([]) == oldObject.?spec.?limitRange.?limits.orValue([]) ? [] : object.?spec.?limitRange.?limits.orValue([]).filter(self, !(!has(self.defaultRequest) || !has(self.default) || self.defaultRequest.all(k, !(k in self.default) || quantity(string(self.defaultRequest[k])).compareTo(quantity(string(self.default[k]))) <= 0))).map(self, 'spec.limitRange.limits[' + string(self.type) + ']: defaultRequest is above default; lower the one or raise the other')"
  name: amountRule9
- expression: "oldObject != null && object.?spec.?limitRange.?limits.orValue([]) == oldObject.?spec.?limitRange.?limits.orValue([]) ? [] : object.?spec.?limitRange.?limits.orValue([]).filter(self, !(!has(self.defaultRequest) || !has(self.max) || self.defaultRequest.all(k, !(k in self.max) || quantity(string(self.defaultRequest[k])).compareTo(quantity(string(self.max[k]))) <= 0))).map(self, 'spec.limitRange.limits[' + string(self.type) + ']: defaultRequest is above max; lower the one or raise the other')"
  name: amountRule10
- expression: "oldObject != null && object.?spec.?limitRange.?limits.orValue([]) == oldObject.?spec.?limitRange.?limits.orValue([]) ? [] : object.?spec.?limitRange.?limits.orValue([]).filter(self, !(!has(self.default) || !has(self.max) || self.default.all(k, !(k in self.max) || quantity(string(self.default[k])).compareTo(quantity(string(self.max[k]))) <= 0))).map(self, 'spec.limitRange.limits[' + string(self.type) + ']: default is above max; lower the one or raise the other')"
  name: amountRule11
- expression: >-
    variables.amountRule1 + variables.amountRule2 + variables.amountRule3 +
    variables.amountRule4 + variables.amountRule5 + variables.amountRule6 +
    variables.amountRule7 + variables.amountRule8 + variables.amountRule9 + variables.amountRule10 +
    variables.amountRule11
  name: wrongAmounts
