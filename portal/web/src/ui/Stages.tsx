import { Icon, type IconName } from './Icon';

export type StageState = 'done' | 'now' | 'stuck' | 'later';

const LOOKS: Record<StageState, { icon: IconName; said: string }> = {
  done: { icon: 'done', said: 'done' },
  now: { icon: 'clock', said: 'under way' },
  stuck: { icon: 'alert', said: 'stopped' },
  later: { icon: 'waiting', said: 'still to come' },
};

export interface Stage {
  name: string;
  state: StageState;
}

/** How far something has got that takes a while. */
export function Stages({ label, stages }: { label: string; stages: Stage[] }) {
  return (
    <ol className="stages" aria-label={label}>
      {stages.map(({ name, state }) => (
        <li key={name} className={state}>
          <Icon name={LOOKS[state].icon} />
          {name}
          <span className="unseen">: {LOOKS[state].said}</span>
        </li>
      ))}
    </ol>
  );
}
