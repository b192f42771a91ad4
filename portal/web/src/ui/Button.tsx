import type { ComponentProps } from 'react';
import { Link } from 'react-router';
import { Icon, type IconName } from './Icon';

interface Look {
  look?: 'plain' | 'primary' | 'danger' | 'wary' | 'quiet';
  icon?: IconName;
}

/** A busy button ignores clicks but is not disabled, which would take the focus from it. */
export function Button({
  look = 'plain',
  icon,
  busy = false,
  onClick,
  children,
  ...rest
}: Look & { busy?: boolean } & ComponentProps<'button'>) {
  const shown = busy ? 'spinner' : icon;
  return (
    <button
      type="button"
      className={`button ${look}`}
      aria-disabled={busy || undefined}
      onClick={busy ? (event) => event.preventDefault() : onClick}
      {...rest}
    >
      {shown && <Icon name={shown} />}
      {children}
    </button>
  );
}

export function ButtonLink({
  look = 'plain',
  icon,
  children,
  ...rest
}: Look & ComponentProps<typeof Link>) {
  return (
    <Link className={`button ${look}`} {...rest}>
      {icon && <Icon name={icon} />}
      {children}
    </Link>
  );
}
