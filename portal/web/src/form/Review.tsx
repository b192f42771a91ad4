import { Plan, type PlanQuery } from '../plan/Plan';
import { Button } from '../ui/Button';
import { Code } from '../ui/Code';
import { Notice } from '../ui/Notice';
import { useDraft } from './draft';
import { type StepId, stepOf, STEPS } from './steps';
import { Sentences } from '../ui/States';

export function Review({ plan, goTo }: { plan: PlanQuery; goTo: (step: StepId) => void }) {
  const { violations } = useDraft();
  if (violations.length > 0) {
    return STEPS.map(({ id, title }) => {
      const messages = violations.filter((it) => stepOf(it.field) === id).map((it) => it.message);
      const hasField = id !== 'review';
      return (
        messages.length > 0 && (
          <Notice
            key={id}
            tone="bad"
            title={hasField ? `${title} needs a correction` : 'Tenure would refuse this'}
            action={hasField && <Button onClick={() => goTo(id)}>Go to {title}</Button>}
          >
            <Sentences of={messages} />
          </Notice>
        )
      );
    });
  }
  return (
    <div className="stack">
      <Plan query={plan} />
      {plan.data?.yaml && !plan.isFetching && (
        <details open>
          <summary>The tenant as YAML</summary>
          <Code what="the YAML">{plan.data.yaml}</Code>
        </details>
      )}
    </div>
  );
}
