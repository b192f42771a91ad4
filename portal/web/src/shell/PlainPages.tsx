import type { ReactNode } from 'react';
import { useSearchParams } from 'react-router';
import { noteSignedIn } from '../api/session';
import { Notice } from '../ui/Notice';
import { Page } from '../ui/Page';
import { Empty, HOME } from '../ui/States';
import logo from './logo.svg';

/** A page for when nobody is known to be signed in. */
export function Bare({ title, children }: { title: string; children: ReactNode }) {
  return (
    <main className="bare">
      <title>{title}</title>
      <div className="card card-body stack">
        <img src={logo} alt="" width="44" height="44" />
        <h1>{title}</h1>
        {children}
      </div>
    </main>
  );
}

// Anybody can write this page's address, so nothing from it is shown.
const FAILURES = new Map([
  ['expired', 'It took too long, or it was begun in another browser. Try again.'],
  ['unavailable', 'Keycloak is not answering. Try again in a moment.'],
  [
    'refused',
    "It was refused. If that happens again, the portal's log tells a platform admin why.",
  ],
  ['loop', 'The session was not kept. Check that your browser accepts cookies from this site.'],
]);

export function SignedOut() {
  const code = useSearchParams()[0].get('error');
  return (
    <Bare title={code ? 'You could not be signed in' : 'You are signed out'}>
      {code ? (
        <Notice tone="bad" title="The sign-in did not finish">
          <p>{FAILURES.get(code) ?? 'Try again, and tell a platform admin if it fails again.'}</p>
        </Notice>
      ) : (
        <p className="muted">Sign in with your organisation's account to see your tenants.</p>
      )}
      <a className="button primary" href="/auth/login?next=%2Ftenants" onClick={noteSignedIn}>
        Sign in
      </a>
    </Bare>
  );
}

export function NotFound() {
  return (
    <Page title="Page not found">
      <Empty icon="search" title="There is nothing at this address" action={HOME}>
        The link may be mistyped, or cut short.
      </Empty>
    </Page>
  );
}

export function Crashed() {
  return (
    <Bare title="This page has failed">
      <p className="muted">That is a fault in the workspace. Your tenants are not affected.</p>
      <a className="button primary" href="/tenants">
        Start again
      </a>
    </Bare>
  );
}
