import { type ReactNode, useState } from 'react';
import { ApiError, statusOf, violationsOf } from '../api/client';
import { sentence } from '../lib/format';
import { Button, ButtonLink } from './Button';
import { Icon, type IconName } from './Icon';
import { Notice } from './Notice';

export function Loading({ what }: { what: string }) {
  return (
    <div className="loading" role="status">
      <p className="muted">Loading {what}…</p>
      <span />
      <span />
      <span />
    </div>
  );
}

interface EmptyProps {
  icon: IconName;
  title: string;
  action?: ReactNode;
  children: ReactNode;
}

export function Empty({ icon, title, action, children }: EmptyProps) {
  return (
    <div className="empty">
      <span className="tile">
        <Icon name={icon} />
      </span>
      <strong>{title}</strong>
      <p className="muted">{children}</p>
      {action}
    </div>
  );
}

export const HOME = <ButtonLink to="/tenants">Go to the tenants</ButtonLink>;

export function Forbidden({ children }: { children: string }) {
  return (
    <Empty icon="lock" title="You do not have access to this" action={HOME}>
      {children} A platform admin can give you access.
    </Empty>
  );
}

const SERVICES = new Map([
  ['apiServer', 'The Kubernetes API server'],
  ['registry', 'The registry'],
  ['temporal', 'Temporal'],
  ['keycloak', 'Keycloak'],
]);

function Failed({ error, what, retry }: { error: Error; what: string; retry: () => void }) {
  const detail = sentence(error.message);
  const status = statusOf(error);
  if (status === 401) return <Loading what="the sign-in page" />;
  if (status === 403) return <Forbidden>{detail}</Forbidden>;
  if (status === 404) {
    return (
      <Empty icon="search" title="Not found" action={HOME}>
        {detail}
      </Empty>
    );
  }
  const service = error instanceof ApiError && SERVICES.get(error.problem.service ?? '');
  return (
    <div role="alert">
      <Empty
        icon="alert"
        title={service ? `${service} is not answering` : `Could not load ${what}`}
        action={<Button onClick={retry}>Try again</Button>}
      >
        {detail}
      </Empty>
    </div>
  );
}

interface LoadedProps<T> {
  query: {
    data: T | undefined;
    error: Error | null;
    errorUpdateCount: number;
    refetch: () => unknown;
  };
  what: string;
  children: (data: T) => ReactNode;
}

/** What was last read stays on show through an outage, but not once access to it has ended. */
export function Loaded<T>({ query, what, children }: LoadedProps<T>) {
  const { data } = query;
  // A query with no data forgets its error at each poll, which would make the page flicker.
  const [lastError, setLastError] = useState(query.error);
  if (query.error && query.error !== lastError) setLastError(query.error);
  const error =
    query.error ?? (data === undefined && query.errorUpdateCount > 0 ? lastError : null);
  if (error && (data === undefined || [403, 404].includes(statusOf(error) ?? 0))) {
    return <Failed error={error} what={what} retry={() => void query.refetch()} />;
  }
  if (data === undefined) return <Loading what={what} />;
  return (
    <>
      {error && (
        <Notice tone="warn" title="This may be out of date">
          <p>{sentence(error.message)}</p>
        </Notice>
      )}
      {children(data)}
    </>
  );
}

/** Why a write, or its plan, was refused. */
export function Refusal({ error, action }: { error: Error | null; action?: ReactNode }) {
  if (!error) return null;
  const violations = violationsOf(error);
  const titles: Record<number, string> = {
    0: 'No answer came, so check the history before you try again',
    403: 'You may not do this',
    412: 'Somebody else has changed this tenant meanwhile',
    422: 'Tenure refuses this',
  };
  return (
    <Notice tone="bad" title={titles[statusOf(error) ?? -1] ?? 'That did not work'} action={action}>
      {violations.length === 0 && <p>{sentence(error.message)}</p>}
      <Sentences of={violations.map((it) => it.message)} />
    </Notice>
  );
}

export function Sentences({ of }: { of: string[] }) {
  return of.map((text, index) => <p key={index}>{sentence(text)}</p>);
}
