export const STEPS = [
  { id: 'basics', title: 'Basics', about: 'What it is called, and which rules it lives by.' },
  { id: 'budget', title: 'Budget', about: 'How much it may use, and in which namespaces.' },
  { id: 'services', title: 'Services', about: 'Where it keeps its data.' },
  { id: 'access', title: 'Access', about: 'Who may work in it.' },
  { id: 'safeguards', title: 'Safeguards', about: 'What guards it, and how it ends.' },
  { id: 'review', title: 'Review', about: 'Nothing has been changed yet. This is what will be.' },
] as const;

export type StepId = (typeof STEPS)[number]['id'];

const FIELDS: [StepId, RegExp][] = [
  ['basics', /^(name$|spec\.(displayName|profile|slug)\b)/],
  ['budget', /^spec\.(quota|additionalNamespaces)\b/],
  ['services', /^spec\.(storage|database)\b/],
  ['access', /^spec\.(owners|access|identity)\b/],
  ['safeguards', /^spec\.(deletion\w+|suspendAt|podSecurity|adopt|namespace)\b/],
];

/** The step that has the field. What the form has no field for is told in the review. */
export const stepOf = (field: string) => FIELDS.find(([, it]) => it.test(field))?.[0] ?? 'review';
