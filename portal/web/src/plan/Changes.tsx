import type { FieldChange } from '../api/types';
import { plain } from '../lib/format';

export function Changes({ of }: { of: FieldChange[] }) {
  if (of.length === 0) return null;
  return (
    <ul className="changes">
      {of.map((change, index) => (
        <li key={index}>
          <code>{change.field.replace(/^spec\.|^\[(.*)\]$/, '$1')}</code>
          <Values {...change} />
        </li>
      ))}
    </ul>
  );
}

function Values({ from, to }: FieldChange) {
  if (typeof (to ?? from) === 'boolean') {
    return (
      <>
        <span className="muted">turns</span>
        <ins>{to ? 'on' : 'off'}</ins>
      </>
    );
  }
  return (
    <>
      {from != null && (
        <>
          <span className="muted">{to == null ? 'loses' : 'from'}</span>
          <del>{plain(from)}</del>
        </>
      )}
      {to != null && (
        <>
          <span className="muted">{from == null ? 'gets' : 'to'}</span>
          <ins>{plain(to)}</ins>
        </>
      )}
    </>
  );
}
