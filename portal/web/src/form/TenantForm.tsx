import { type ReactNode, useCallback, useEffect, useRef, useState } from 'react';
import { useSearchParams } from 'react-router';
import { useProfiles } from '../api/queries';
import type { Me, Spec, Violation } from '../api/types';
import { sentence } from '../lib/format';
import { isSound } from '../plan/Plan';
import { Button, ButtonLink } from '../ui/Button';
import { Notice } from '../ui/Notice';
import { Sentences } from '../ui/States';
import { Access } from './Access';
import { Basics } from './Basics';
import { Budget } from './Budget';
import { type Draft, DraftContext } from './draft';
import { setIn } from './paths';
import { Review } from './Review';
import { Safeguards } from './Safeguards';
import { Services } from './Services';
import { type StepId, stepOf, STEPS } from './steps';
import { useVerdict } from './useVerdict';

interface Props {
  me: Me;
  name: string;
  spec: Spec;
  isNew: boolean;
  setName?: (name: string) => void;
  setSpec: (spec: Spec) => void;
  cancelTo: string;
  onReview?: () => void;
  /** While it `isBlocked`, the review shows `children` in place of a plan. */
  submit: { label: string; run: () => void; isPending: boolean; isBlocked?: boolean };
  /** Shown above the buttons of the review. */
  children?: ReactNode;
}

/** The steps that both create and edit a tenant. The step is in the address. */
export function TenantForm(props: Props) {
  const { me, name, spec, isNew, setName, setSpec, submit, onReview } = props;
  const [params, setParams] = useSearchParams();
  const step = STEPS.find((it) => it.id === params.get('step')) ?? STEPS[0];
  const index = STEPS.indexOf(step);
  const [previous, next] = [STEPS[index - 1], STEPS[index + 1]];
  const [hasTried, setHasTried] = useState(false);
  const { plan, violations, isCurrent, checkError } = useVerdict({
    name,
    spec,
    isNew,
    isReview: !next,
    needsName: hasTried || index > 0,
  });
  const [claimed, setClaimed] = useState<string[]>([]);
  const claim = useCallback((field: string) => {
    setClaimed((all) => [...all, field]);
    return () => setClaimed((all) => all.filter((it) => it !== field));
  }, []);
  const profile = useProfiles().data?.items.find((it) => it.name === (spec.profile ?? 'default'));
  const draft: Draft = {
    ...{ me, name, spec, isNew, setName, violations, claim },
    profile: profile?.spec,
    set: (path, value) => setSpec(setIn(spec, path, value) as Spec),
  };

  const form = useRef<HTMLFormElement>(null);
  const content = `${step.id} ${String(!next && submit.isBlocked)}`;
  const shown = useRef(content);
  useEffect(() => {
    if (shown.current !== content) form.current?.querySelector('h2')?.focus();
    shown.current = content;
  }, [content]);

  const here = violations.filter((it) => stepOf(it.field) === step.id);
  const unplaced = here.filter((it) => !claimed.includes(it.field));
  const goTo = (id: StepId) => {
    if (id === 'review') onReview?.();
    setParams({ ...Object.fromEntries(params), step: id });
  };
  const goOn = () => {
    setHasTried(true);
    const isWrong = (!name && index === 0) || (isCurrent && here.length > 0);

    const wrong = form.current?.querySelector<HTMLElement>('[aria-invalid=true], input:invalid');
    if (!next) submit.run();
    else if (isWrong) (wrong ?? form.current?.querySelector('h2'))?.focus();
    else goTo(next.id);
  };
  const maySubmit = isSound(plan) && !submit.isBlocked && plan.data?.outcome !== 'Unchanged';

  return (
    <DraftContext value={draft}>
      <div className="wizard">
        <Stepper current={step.id} violations={violations} goTo={goTo} />
        <form
          ref={form}
          className="card"
          noValidate
          onSubmit={(event) => {
            event.preventDefault();
            goOn();
          }}
        >
          <div className="step-body stack">
            <div>
              <h2 tabIndex={-1}>{step.title}</h2>
              <p className="muted">{step.about}</p>
            </div>
            {step.id === 'basics' && <Basics />}
            {step.id === 'budget' && <Budget />}
            {step.id === 'services' && <Services />}
            {step.id === 'access' && <Access />}
            {step.id === 'safeguards' && <Safeguards />}
            {step.id === 'review' && !submit.isBlocked && <Review plan={plan} goTo={goTo} />}
            {next && unplaced.length > 0 && (
              <Notice tone="bad" title="Tenure would refuse this">
                <Sentences of={unplaced.map((it) => it.message)} />
              </Notice>
            )}
            {next && checkError && (
              <Notice tone="warn" title="Your input could not be checked">
                <p>{sentence(checkError.message)}</p>
              </Notice>
            )}
            {!next && props.children}
          </div>
          <div className="step-foot row apart">
            <ButtonLink look="quiet" to={props.cancelTo}>
              Cancel
            </ButtonLink>
            <div className="row">
              {previous && <Button onClick={() => goTo(previous.id)}>Back</Button>}
              {next && !isNew && next.id !== 'review' && (
                <Button onClick={() => goTo('review')}>Review changes</Button>
              )}
              <Button
                type="submit"
                look="primary"
                disabled={!next && !maySubmit}
                busy={submit.isPending}
              >
                {next ? 'Next' : submit.label}
              </Button>
            </div>
          </div>
        </form>
      </div>
    </DraftContext>
  );
}

function Stepper(props: { current: StepId; violations: Violation[]; goTo: (id: StepId) => void }) {
  return (
    <nav aria-label="Steps">
      <ol className="steps">
        {STEPS.map(({ id, title }, index) => {
          const isWrong = props.violations.some((it) => stepOf(it.field) === id);
          return (
            <li key={id}>
              <button
                type="button"
                aria-current={id === props.current ? 'step' : undefined}
                onClick={() => props.goTo(id)}
              >
                <span className={isWrong ? 'step-mark wrong' : 'step-mark'} aria-hidden="true">
                  {isWrong ? '!' : index + 1}
                </span>
                {title}
                {isWrong && <span className="unseen"> needs a correction</span>}
              </button>
            </li>
          );
        })}
      </ol>
    </nav>
  );
}
