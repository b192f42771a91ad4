import { violationsOf } from '../api/client';
import { useCheck, usePlan } from '../api/queries';
import type { Spec, Violation } from '../api/types';
import { useDebounced } from '../lib/useDebounced';

const NO_NAME: Violation = { field: 'name', reason: 'InvalidName', message: 'Give it a name.' };

interface Input {
  name: string;
  spec: Spec;
  isNew: boolean;
  isReview: boolean;
  /** An empty name is not a mistake until she has tried to go on without one. */
  needsName: boolean;
}

/** What the API says of the draft: a check while she types, and the plan once she reviews. */
export function useVerdict({ name, spec, isNew, isReview, needsName }: Input) {
  const settled = { name: useDebounced(name, 350), spec: useDebounced(spec, 350) };
  const check = useCheck(settled.name, settled.spec, isNew);
  const plan = usePlan(name, { action: isNew ? 'Create' : 'Update', spec }, isReview && !!name);
  const isCurrent = settled.name === name && settled.spec === spec && !check.isFetching;

  let violations = check.data?.violations ?? violationsOf(check.error);
  if (isReview) violations = violationsOf(plan.error);
  if (!name) violations = needsName ? [NO_NAME] : [];
  // A field that she cannot reach: the slug of a new tenant is its name.
  violations = violations.map((it) =>
    isNew && it.field === 'spec.slug' ? { ...it, field: 'name' } : it,
  );
  return { plan, violations, isCurrent, checkError: violations.length > 0 ? null : check.error };
}
