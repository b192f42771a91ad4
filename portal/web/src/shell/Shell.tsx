import { useEffect, useRef } from 'react';
import { Outlet, useLocation } from 'react-router';
import { useMe } from '../api/queries';
import { Icon } from '../ui/Icon';
import { Loaded } from '../ui/States';
import { useToast } from '../ui/toasts';
import { Outages } from './Outages';
import { Bare } from './PlainPages';
import { Sidebar } from './Sidebar';

export function Shell() {
  const me = useMe();
  const message = useToast();
  const main = useRef<HTMLElement>(null);
  const { pathname } = useLocation();
  const shown = useRef(pathname);
  const focusHeading = () => main.current?.querySelector('h1')?.focus();

  // No page is loaded, so nothing else tells a screen reader that she has arrived somewhere.
  useEffect(() => {
    if (shown.current === pathname) return;
    shown.current = pathname;
    scrollTo(0, 0);
    focusHeading();
  }, [pathname]);

  if (!me.data) {
    return (
      <Bare title="Tenure">
        <Loaded query={me} what="your workspace">
          {() => null}
        </Loaded>
      </Bare>
    );
  }
  return (
    <div className="shell">
      <a
        className="skip"
        href="#content"
        onClick={(event) => {
          event.preventDefault();
          focusHeading();
        }}
      >
        Skip to the content
      </a>
      <Sidebar me={me.data} />
      <main id="content" ref={main}>
        <Outages />
        <Outlet />
        <div className="toasts" role="status">
          {message && (
            <p>
              <Icon name="info" />
              {message}
            </p>
          )}
        </div>
      </main>
    </div>
  );
}
