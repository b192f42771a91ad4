import { createContext, use, useLayoutEffect } from 'react';
import type { Me, ProfileSpec, Spec, Violation } from '../api/types';
import { sentence } from '../lib/format';
import type { Path } from './paths';

export interface Draft {
  name: string;
  spec: Spec;
  isNew: boolean;
  me: Me;
  profile: ProfileSpec | null | undefined;
  violations: Violation[];
  /** Absent once the name is fixed. */
  setName?: (name: string) => void;
  set: (path: Path, value: unknown) => void;
  /** Notes that a control shows this field's violations, until the result is called. */
  claim: (field: string) => () => void;
}

export const DraftContext = createContext<Draft | null>(null);

export function useDraft() {
  const draft = use(DraftContext);
  if (!draft) throw new Error('This control belongs in a tenant form.');
  return draft;
}

/** What is wrong with the field. Whatever no control asks for is shown above the step. */
export function useViolation(field: string) {
  const { violations, claim } = useDraft();
  useLayoutEffect(() => claim(field), [claim, field]);
  const own = violations.filter((it) => it.field === field);
  return own.map((it) => sentence(it.message)).join(' ') || undefined;
}
