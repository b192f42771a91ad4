import { useProfiles } from '../api/queries';
import type { ProfileSpec } from '../api/types';
import { count, parseSpan, sentence, span } from '../lib/format';
import { Choices, TextField } from '../ui/Fields';
import { Loaded } from '../ui/States';
import { SpecText, Wrong } from './controls';
import { useDraft, useViolation } from './draft';

function summarise(profile: ProfileSpec) {
  const keys = Object.keys({ ...profile.quota?.hard, ...profile.quotaCeiling }).length;
  return [
    keys > 0 ? `A budget for ${count(keys, 'resource')}.` : 'No budget of its own.',
    `Pod Security is ${profile.podSecurity ?? 'restricted'}.`,
    profile.networkIsolation?.enabled && 'Its network is isolated.',
    `${span(parseSpan(profile.deletionGracePeriod ?? '10s'))} to undo a deletion.`,
  ]
    .filter(Boolean)
    .join(' ');
}

export function Basics() {
  const { name, setName, spec, set, me } = useDraft();
  const profiles = useProfiles();
  const namespace = spec.namespace ?? `${me.install.namespacePrefix}${name || 'NAME'}`;
  return (
    <>
      <div className="pair two">
        <TextField
          label="Name"
          required
          readOnly={!setName}
          value={name}
          onChange={(text) => setName?.(text.trim())}
          error={useViolation('name')}
          hint={
            setName
              ? `Lower-case letters, digits and hyphens. It cannot be changed later. The namespace will be ${namespace}.`
              : 'A name cannot be changed.'
          }
        />
        <SpecText
          path={['displayName']}
          label="Display name"
          hint="What people see. You can change it at any time."
        />
      </div>
      <Loaded query={profiles} what="the profiles">
        {({ items }) => (
          <Choices
            legend="Profile"
            value={spec.profile ?? 'default'}
            onChange={(profile) => set(['profile'], profile)}
            options={items.map((it) => ({
              value: it.name,
              label: it.name,
              hint: it.spec ? summarise(it.spec) : sentence(it.problem ?? 'It cannot be read'),
            }))}
          />
        )}
      </Loaded>
      <Wrong field="spec.profile" />
    </>
  );
}
