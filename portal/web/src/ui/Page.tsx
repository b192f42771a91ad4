import { type ReactNode, useId } from 'react';
import { Link } from 'react-router';

interface PageProps {
  title: string;
  /** For the browser's tab, if the heading is not enough. */
  tabTitle?: string;
  trail?: { label: string; to: string }[];
  badge?: ReactNode;
  lead?: ReactNode;
  actions?: ReactNode;
  children: ReactNode;
}

export function Page({ title, tabTitle, trail, badge, lead, actions, children }: PageProps) {
  return (
    <div className="page stack">
      <title>{`${tabTitle ?? title} · Tenure`}</title>
      <div className="page-head">
        <div className="page-title">
          {trail && (
            <nav aria-label="Breadcrumb" className="trail">
              {trail.map(({ label, to }) => (
                <Link key={to} to={to}>
                  {label}
                </Link>
              ))}
            </nav>
          )}
          <div className="row">
            <h1 tabIndex={-1}>{title}</h1>
            {badge}
          </div>
          {lead && <p className="muted">{lead}</p>}
        </div>
        {actions && <div className="row">{actions}</div>}
      </div>
      {children}
    </div>
  );
}

interface CardProps {
  title: string;
  hint?: ReactNode;
  action?: ReactNode;
  /** Lets a table or a list reach the card's edges. */
  flush?: boolean;
  children: ReactNode;
}

export function Card({ title, hint, action, flush, children }: CardProps) {
  const id = useId();
  return (
    <section className="card" aria-labelledby={id}>
      <div className="card-head">
        <div>
          <h2 id={id}>{title}</h2>
          {hint && <p className="muted">{hint}</p>}
        </div>
        {action}
      </div>
      <div className={flush ? 'card-flush' : 'card-body stack'}>{children}</div>
    </section>
  );
}

/** Terms and their values. One with no value is left out. */
export function Facts({ of }: { of: Record<string, ReactNode> }) {
  return (
    <dl className="facts">
      {Object.entries(of)
        .filter(([, value]) => !!value)
        .map(([term, value]) => (
          <div key={term}>
            <dt>{term}</dt>
            <dd>{value}</dd>
          </div>
        ))}
    </dl>
  );
}
