import type { components } from './schema';

type Schemas = components['schemas'];

export type Me = Schemas['Me'];
export type Problem = Schemas['Problem'];
export type Violation = Schemas['Violation'];
export type Spec = Schemas['PlatformTenantSpec'];
export type ProfileSpec = Schemas['TenantProfileSpec'];
export type TenantRow = Schemas['TenantRow'];
export type TenantView = Schemas['TenantView'];
export type Tenant = NonNullable<TenantView['tenant']>;
export type Use = NonNullable<Tenant['budget']>[number];
export type Phase = TenantRow['phase'];
export type Preview = Schemas['Preview'];
export type Effect = Preview['effects'][number];
export type FieldChange = Preview['changes'][number];
export type PlanRequest = Schemas['Proposal'];
export type HistoryEntry = Schemas['HistoryEntry'];
export type Person = Schemas['Person'];
export type Retained = Schemas['Retained'];
export type Kept = Retained['kept'][number];
