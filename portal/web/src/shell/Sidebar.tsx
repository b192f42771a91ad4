import { useState } from 'react';
import { Link, NavLink, useLocation } from 'react-router';
import { signOut } from '../api/session';
import type { Me } from '../api/types';
import { Button } from '../ui/Button';
import { Icon } from '../ui/Icon';
import { toast } from '../ui/toasts';
import logo from './logo.svg';
import { toggleTheme, useIsDark } from './theme';

export function Sidebar({ me }: { me: Me }) {
  // On a narrow screen the menu is open only at the place where she opened it.
  const { key } = useLocation();
  const [openedAt, setOpenedAt] = useState<string>();
  const isOpen = openedAt === key;
  const isDark = useIsDark();
  const name = me.displayName ?? me.name;
  const leave = () => signOut().catch(() => toast('You are still signed in: the portal failed.'));

  return (
    <header className={isOpen ? 'sidebar open' : 'sidebar'}>
      <div className="sidebar-top">
        <Link to="/tenants" className="brand">
          <img src={logo} alt="" width="28" height="28" />
          Tenure
        </Link>
        <Button
          look="quiet"
          icon={isOpen ? 'close' : 'menu'}
          aria-label="Menu"
          aria-expanded={isOpen}
          aria-controls="menu"
          onClick={() => setOpenedAt(isOpen ? undefined : key)}
        />
      </div>
      <div id="menu" className="sidebar-menu">
        <nav aria-label="Main">
          <NavLink to="/tenants">
            <Icon name="grid" />
            Tenants
          </NavLink>
          {me.can?.createTenants && !me.install.readOnly && (
            <NavLink to="/new">
              <Icon name="plus" />
              New tenant
            </NavLink>
          )}
          {me.can?.listRetained && (
            <NavLink to="/deletions">
              <Icon name="archive" />
              Deletions
            </NavLink>
          )}
        </nav>
        <div className="sidebar-foot">
          <button type="button" aria-pressed={isDark} onClick={toggleTheme}>
            <Icon name="moon" />
            Dark mode
            <span className="switch" />
          </button>
          <button type="button" onClick={() => void leave()}>
            <Icon name="leave" />
            Sign out
          </button>
          <div className="who">
            <span className="avatar" aria-hidden="true">
              {Array.from(name)[0]}
            </span>
            <div>
              <strong>{name}</strong>
              <span>{me.email ?? me.name}</span>
            </div>
          </div>
        </div>
      </div>
    </header>
  );
}
