import type { ReactNode } from 'react';
import { Icon, type IconName } from './Icon';

export type Tone = 'good' | 'info' | 'warn' | 'bad' | 'neutral';

const ICONS: Record<Tone, IconName> = {
  good: 'done',
  info: 'info',
  warn: 'alert',
  bad: 'alert',
  neutral: 'info',
};

interface Props {
  tone: Tone;
  title: string;
  icon?: IconName;
  action?: ReactNode;
  children?: ReactNode;
}

export function Notice({ tone, title, icon, action, children }: Props) {
  return (
    <div className={`notice tone-${tone}`} role={tone === 'bad' ? 'alert' : 'status'}>
      <Icon name={icon ?? ICONS[tone]} />
      <div className="notice-text">
        <strong>{title}</strong>
        {children}
      </div>
      {action}
    </div>
  );
}

export function Badge(props: { tone: Tone; icon?: IconName; children: ReactNode }) {
  return (
    <span className={`badge tone-${props.tone}`}>
      {props.icon && <Icon name={props.icon} />}
      {props.children}
    </span>
  );
}
