import { type ReactNode, useRef } from 'react';
import { flushSync } from 'react-dom';
import { Button } from '../ui/Button';
import { Check, Select, type SelectProps, TextField, type TextFieldProps } from '../ui/Fields';
import { useDraft, useViolation } from './draft';
import { fieldOf, getIn, type Path } from './paths';

// Each of these edits one place in the spec, and shows the violations of that place.

interface At {
  path: Path;
}

function useText(path: Path) {
  const value = getIn(useDraft().spec, path);
  return typeof value === 'string' || typeof value === 'number' ? String(value) : '';
}

function useList(path: Path): unknown[] {
  const value = getIn(useDraft().spec, path);
  return Array.isArray(value) ? value : [];
}

/** An empty one leaves the spec, unless it is `required`. */
export function SpecText({ path, ...rest }: At & Omit<TextFieldProps, 'onChange'>) {
  const { set } = useDraft();
  const read = (text: string) => {
    if (text === '') return rest.required ? '' : undefined;
    return rest.type === 'number' ? Math.trunc(Number(text)) : text;
  };
  return (
    <TextField
      value={useText(path)}
      error={useViolation(fieldOf(path))}
      onChange={(text) => set(path, read(text))}
      {...rest}
    />
  );
}

export function SpecSelect({
  path,
  ...rest
}: At & Omit<SelectProps<string>, 'value' | 'onChange'>) {
  const { set } = useDraft();
  return (
    <Select
      value={useText(path)}
      error={useViolation(fieldOf(path))}
      onChange={(value) => set(path, value || undefined)}
      {...rest}
    />
  );
}

export function SpecCheck({ path, ...rest }: At & { label: string; hint?: string }) {
  const { spec, set } = useDraft();
  return <Check checked={getIn(spec, path) === true} onChange={(it) => set(path, it)} {...rest} />;
}

interface SetProps extends At {
  legend: string;
  options: (readonly [value: string, label: string])[];
}

/** A list of words, as a checkbox each. One that is no longer offered can still be taken out. */
export function SpecSet({ path, legend, options }: SetProps) {
  const { set } = useDraft();
  const chosen = useList(path).map(String);
  const others = chosen.filter((it) => !options.some(([value]) => value === it));
  const all = new Map([...options, ...others.map((it) => [it, it] as const)]);
  if (all.size === 0) return null;
  return (
    <fieldset className="whole">
      <legend>{legend}</legend>
      <div className="checks">
        {[...all].map(([value, label]) => (
          <Check
            key={value}
            label={label}
            checked={chosen.includes(value)}
            onChange={(on) =>
              set(path, on ? [...chosen, value] : chosen.filter((it) => it !== value))
            }
          />
        ))}
      </div>
      <Wrong field={fieldOf(path)} />
    </fieldset>
  );
}

export function Wrong({ field }: { field: string }) {
  const message = useViolation(field);
  return (
    message && (
      <p className="field-error small whole" role="alert">
        {message}
      </p>
    )
  );
}

export function Group(props: { title: string; hint?: string; children: ReactNode }) {
  return (
    <fieldset className="group">
      <legend>{props.title}</legend>
      {props.hint && <p className="muted">{props.hint}</p>}
      {props.children}
    </fieldset>
  );
}

interface ListProps extends At {
  title: string;
  hint: string;
  /** What one item is called. */
  noun: string;
  blank: unknown;
  children: (item: Path) => ReactNode;
}

export function SpecList({ path, title, hint, noun, blank, children }: ListProps) {
  const { set } = useDraft();
  const items = useList(path);
  const addButton = useRef<HTMLButtonElement>(null);
  const add = () => {
    flushSync(() => set([...path, items.length], blank));
    const entries = addButton.current?.parentElement?.querySelectorAll('.entry');
    entries?.[items.length]?.querySelector<HTMLElement>('input, select')?.focus();
  };
  const remove = (index: number) => {
    set([...path, index], undefined);
    addButton.current?.focus();
  };
  return (
    <Group title={title} hint={hint}>
      {items.map((_, index) => (
        <div key={index} className="entry" role="group" aria-label={`${noun} ${index + 1}`}>
          <div>
            {children([...path, index])}
            {typeof blank === 'object' && <Wrong field={fieldOf([...path, index])} />}
          </div>
          <Button
            look="quiet"
            icon="close"
            aria-label={`Remove ${noun} ${index + 1}`}
            onClick={() => remove(index)}
          />
        </div>
      ))}
      <Wrong field={fieldOf(path)} />
      <Button ref={addButton} icon="plus" onClick={add}>
        Add {/^[aeiou]/.test(noun) ? 'an' : 'a'} {noun}
      </Button>
    </Group>
  );
}
