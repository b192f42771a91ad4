import { fromLocalInput, toLocalInput } from '../lib/format';
import { Choices, TextField } from '../ui/Fields';
import { Group, SpecCheck, SpecSelect, SpecSet, SpecText } from './controls';
import { useDraft, useViolation } from './draft';

export function Safeguards() {
  const { spec, set, isNew, me, profile } = useDraft();
  return (
    <>
      <Choices
        legend="When the tenant is deleted"
        value={spec.deletionPolicy ?? (spec.adopt?.length ? 'Retain' : 'Delete')}
        onChange={(policy) => set(['deletionPolicy'], policy)}
        options={[
          { value: 'Delete', label: 'Destroy its data', hint: 'Once the grace period has passed.' },
          {
            value: 'Retain',
            label: 'Keep its data',
            hint: 'Until somebody restores or purges it.',
          },
        ]}
      />
      <SpecCheck
        path={['deletionProtection']}
        label="Protect it from deletion"
        hint="Not even a cluster admin can delete it or its namespaces while this is on."
      />
      <div className="pair two">
        <SpecSelect
          path={['podSecurity']}
          label="Pod Security level"
          hint="It can be stricter than the profile's, but not looser."
          options={[
            // A level that is left out of an edit stays as it is.
            ...(isNew || !spec.podSecurity
              ? [['', `As the profile says (${profile?.podSecurity ?? 'restricted'})`] as const]
              : []),
            ['restricted', 'Restricted'],
            ['baseline', 'Baseline'],
            ['privileged', 'Privileged'],
          ]}
        />
        {(me.install.suspension || spec.suspendAt) && <TrialEnd />}
      </div>
      {me.can?.adopt && (
        <Group
          title="Take over what exists"
          hint="For moving a team in. It never takes what belongs to another tenant."
        >
          <SpecSet
            path={['adopt']}
            legend="Adopt"
            options={[
              ['Namespace', 'Namespaces'],
              ['Identity', 'Organization'],
              ['Storage', 'Buckets'],
              ['Database', 'Database'],
            ]}
          />
          {isNew && (spec.adopt?.includes('Namespace') || spec.namespace) && (
            <div className="pair">
              <SpecText path={['namespace']} label="Existing namespace to use as its home" />
            </div>
          )}
        </Group>
      )}
    </>
  );
}

function TrialEnd() {
  const { spec, set } = useDraft();
  return (
    <TextField
      type="datetime-local"
      label="End of its trial"
      hint="It is suspended then, and keeps its data. Leave it empty for no end."
      // Uncontrolled, since a date that is half typed has no value to come back.
      defaultValue={toLocalInput(spec.suspendAt)}
      error={useViolation('spec.suspendAt')}
      onChange={(text) => set(['suspendAt'], fromLocalInput(text))}
    />
  );
}
