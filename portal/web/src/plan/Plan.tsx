import type { Effect, Preview } from '../api/types';
import { count, sentence } from '../lib/format';
import { Icon, type IconName } from '../ui/Icon';
import { Notice, type Tone } from '../ui/Notice';
import { Loading, Refusal, Sentences } from '../ui/States';
import { Button } from '../ui/Button';
import { Changes } from './Changes';

// The gravest first.
const ACTIONS: { action: Effect['action']; title: string; tone: Tone; icon: IconName }[] = [
  { action: 'Destroy', title: 'Destroyed, with their data', tone: 'bad', icon: 'trash' },
  { action: 'Retain', title: 'Kept, with access withdrawn', tone: 'info', icon: 'archive' },
  { action: 'Adopt', title: 'Taken over', tone: 'warn', icon: 'download' },
  { action: 'Create', title: 'Created', tone: 'good', icon: 'plus' },
  { action: 'Change', title: 'Changed', tone: 'info', icon: 'edit' },
  { action: 'Remove', title: 'Removed, and holding no data', tone: 'neutral', icon: 'minus' },
];

export interface PlanQuery {
  data: Preview | undefined;
  error: Error | null;
  isFetching: boolean;
  refetch: () => unknown;
}

/** Whether she has a plan before her that can be carried out. */
export const isSound = ({ data, error, isFetching }: PlanQuery) =>
  !!data && !error && !isFetching && data.refusals.length === 0;

/** What a request would do, or why that cannot be said. */
export function Plan({ query, confirms }: { query: PlanQuery; confirms?: boolean }) {
  const { data: plan, error, isFetching } = query;
  if (error && !isFetching) {
    const again = <Button onClick={() => void query.refetch()}>Try again</Button>;
    return <Refusal error={error} action={again} />;
  }
  if (!plan || isFetching) return <Loading what="the plan" />;
  // The pages tell the grace period themselves, and a confirmation is what ends a hold.
  const moot = confirms ? /to undo it until then|^it would be held/ : /to undo it until then/;
  const warnings = plan.warnings.filter((it) => !moot.test(it));
  return (
    <>
      {plan.refusals.length > 0 && (
        <Notice tone="bad" title="Tenure would refuse this">
          <Sentences of={plan.refusals} />
        </Notice>
      )}
      {plan.outcome === 'Unchanged' && <Notice tone="neutral" title="Nothing would change" />}
      {plan.outcome !== 'Created' && <Changes of={plan.changes} />}
      {ACTIONS.map(({ action, title, tone, icon }) => {
        const effects = plan.effects.filter((it) => it.action === action);
        return (
          effects.length > 0 && (
            <div key={action} className={`effects tone-${tone}`}>
              <h3>
                <Icon name={icon} />
                {title} <span>{count(effects.length, 'thing')}</span>
              </h3>
              <Effects label={title} effects={effects} folds={action === 'Create'} />
            </div>
          )
        );
      })}
      {warnings.length > 0 && (
        <Notice tone="warn" title="Before you go on">
          <Sentences of={warnings} />
        </Notice>
      )}
      {plan.unknown.length > 0 && (
        <Notice tone="warn" title="This plan may be incomplete">
          <Sentences of={plan.unknown} />
        </Notice>
      )}
    </>
  );
}

const MAIN_KINDS = ['Namespace', 'Organization', 'Bucket', 'Database'];

/** Each new namespace brings many small objects, which would bury what she asked for. */
function Effects({ label, effects, folds }: { label: string; effects: Effect[]; folds: boolean }) {
  const main = effects.filter((it) => MAIN_KINDS.includes(it.kind));
  const rest = folds && main.length > 0 ? effects.filter((it) => !main.includes(it)) : [];
  const items = (of: Effect[]) => of.map((it, index) => <EffectItem key={index} effect={it} />);
  return (
    <>
      <ul aria-label={label}>{items(rest.length > 0 ? main : effects)}</ul>
      {rest.length > 0 && (
        <details>
          <summary>{rest.length} more, such as quotas and role bindings</summary>
          <ul>{items(rest)}</ul>
        </details>
      )}
    </>
  );
}

function EffectItem({ effect }: { effect: Effect }) {
  return (
    <li className="effect">
      <span className="muted">{effect.kind} </span>
      <div>
        <code>{effect.name}</code>
        {effect.namespace && <span className="muted small"> in {effect.namespace}</span>}
        {effect.note && <p className="muted small">{sentence(effect.note)}</p>}
        <Changes of={effect.changes ?? []} />
      </div>
    </li>
  );
}
