import { useState } from 'react';
import { plain, resourceName } from '../lib/format';
import { Button } from '../ui/Button';
import { TextField } from '../ui/Fields';
import { Group, SpecList, SpecSet, SpecText } from './controls';
import { useDraft } from './draft';

const USUAL = ['requests.cpu', 'requests.memory', 'requests.storage', 'pods'];

export function Budget() {
  const { spec, profile, me } = useDraft();
  const inherited = new Map(Object.entries(profile?.quota?.hard ?? {}));
  const ceilings = new Map(Object.entries(profile?.quotaCeiling ?? {}));
  // A key stays on show while she has emptied it to type another amount.
  const [ownKeys, setOwnKeys] = useState(Object.keys(spec.quota?.hard ?? {}));
  const [newKey, setNewKey] = useState('');
  const keys = new Set([...USUAL, ...inherited.keys(), ...ceilings.keys(), ...ownKeys]);
  const addKey = () => {
    if (newKey.trim()) setOwnKeys([...ownKeys, newKey.trim()]);
    setNewKey('');
  };
  return (
    <>
      <Group
        title="Quota"
        hint="All of its namespaces share this. Write amounts as 8, 500m or 32Gi. An empty field follows the profile."
      >
        <div className="pair">
          {[...keys].map((key) => {
            const ceiling = ceilings.get(key);
            return (
              <SpecText
                key={key}
                path={['quota', 'hard', key]}
                label={resourceName(key)}
                placeholder={plain(inherited.get(key) ?? ceiling ?? 'No limit')}
                hint={ceiling !== undefined && `The profile allows up to ${plain(ceiling)}.`}
              />
            );
          })}
        </div>
        <details>
          <summary>Limit something else</summary>
          <div className="add-key">
            <TextField
              label="Quota key"
              placeholder="requests.nvidia.com/gpu"
              value={newKey}
              onChange={setNewKey}
              onKeyDown={(event) => {
                if (event.key !== 'Enter') return;
                event.preventDefault();
                addKey();
              }}
            />
            <Button onClick={addKey}>Add the key</Button>
          </div>
        </details>
      </Group>
      <SpecList
        path={['additionalNamespaces']}
        title="More namespaces"
        hint="Each takes a share of the budget, and the tenant's home gets the rest. One that you remove keeps its contents."
        noun="namespace"
        blank={{ name: '' }}
      >
        {(item) => (
          <>
            <SpecText path={[...item, 'name']} label="Short name" required />
            <SpecText
              path={[...item, 'quotaPercent']}
              label="Share of the budget, in %"
              type="number"
              placeholder={String(profile?.defaultQuotaPercent ?? 10)}
            />
            <SpecSet
              path={[...item, 'credentials']}
              legend="Credentials that it gets"
              options={[
                ...(me.install.storage ? [['Storage', 'Storage keys'] as const] : []),
                ...(me.install.database ? [['Database', 'Database login'] as const] : []),
              ]}
            />
          </>
        )}
      </SpecList>
    </>
  );
}
