import { statusOf } from '../api/client';
import { useStatus } from '../api/queries';
import { Notice } from '../ui/Notice';

/** Says which service is down, and what that means for her. */
export function Outages() {
  const { data, error } = useStatus();
  return (
    <div className="outages">
      {error && statusOf(error) !== 401 && (
        <Notice tone="bad" title="The portal is not answering">
          <p>What you see may be out of date. This page keeps trying.</p>
        </Notice>
      )}
      {data?.apiServer === 'Down' && (
        <Notice tone="bad" title="The Kubernetes API server is down">
          <p>
            It decides who may do what, so nothing can be shown or changed until it is back.
            Requests that were accepted are kept.
          </p>
        </Notice>
      )}
      {data?.registry === 'Down' && (
        <Notice tone="warn" title="The registry is down">
          <p>
            You can look at tenants, but not change them or read their history until it is back. The
            tenants themselves keep running.
          </p>
        </Notice>
      )}
      {data?.temporal === 'Down' && (
        <Notice tone="warn" title="Temporal is down">
          <p>
            Changes are stored, and are carried out when it is back. Grace periods keep running
            meanwhile, so undo a deletion with <code>kubectl tenure restore NAME</code>.
          </p>
        </Notice>
      )}
    </div>
  );
}
