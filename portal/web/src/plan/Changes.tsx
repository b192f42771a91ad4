import type { FieldChange } from '../api/types';
import { plain } from '../lib/format';

export function Changes({ of }: { of: FieldChange[] }) {
  if (of.length === 0) return null;
  return (
    <ul className="changes">
      {of.map(({ field, from, to }, index) => (
        <li key={index}>
          <code>{field.replace(/^spec\./, '')}</code>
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
        </li>
      ))}
    </ul>
  );
}
