import { type ComponentProps, type ReactNode, useId } from 'react';

interface Described {
  label: ReactNode;
  hint?: ReactNode;
  error?: string | undefined;
}

type Control = Pick<ComponentProps<'input'>, 'id' | 'aria-describedby' | 'aria-invalid'>;

function Field(props: Described & { children: (control: Control) => ReactNode }) {
  const id = useId();
  return (
    <div className="field">
      <label htmlFor={id}>{props.label}</label>
      {props.children({ id, 'aria-describedby': `${id}-note`, 'aria-invalid': !!props.error })}
      <div id={`${id}-note`} className="field-note">
        <p className="field-error" aria-live="polite">
          {props.error}
        </p>
        {props.hint && <p className="muted">{props.hint}</p>}
      </div>
    </div>
  );
}

export type TextFieldProps = Described &
  Omit<ComponentProps<'input'>, 'onChange'> & { onChange: (text: string) => void };

export function TextField({ label, hint, error, onChange, ...input }: TextFieldProps) {
  return (
    <Field label={label} hint={hint} error={error}>
      {(control) => (
        <input
          autoComplete="off"
          autoCapitalize="none"
          spellCheck={false}
          onChange={(event) => onChange(event.target.value)}
          {...control}
          {...input}
        />
      )}
    </Field>
  );
}

export interface SelectProps<T> extends Described {
  value: T;
  options: (readonly [value: T, label: string])[];
  onChange: (value: T) => void;
}

export function Select<T extends string>({ value, options, onChange, ...rest }: SelectProps<T>) {
  // A stored value that is no longer offered must not look like another one.
  const all = options.some(([it]) => it === value) ? options : [...options, [value, value]];
  return (
    <Field {...rest}>
      {(control) => (
        <select value={value} onChange={(event) => onChange(event.target.value as T)} {...control}>
          {all.map(([it, label]) => (
            <option key={it} value={it}>
              {label}
            </option>
          ))}
        </select>
      )}
    </Field>
  );
}

interface CheckProps {
  label: string;
  hint?: string;
  checked: boolean;
  onChange: (checked: boolean) => void;
}

export function Check({ label, hint, checked, onChange }: CheckProps) {
  const id = useId();
  return (
    <div className="check">
      <input
        id={id}
        type="checkbox"
        checked={checked}
        aria-describedby={hint && `${id}-hint`}
        onChange={(event) => onChange(event.target.checked)}
      />
      <label htmlFor={id}>{label}</label>
      {hint && (
        <p id={`${id}-hint`} className="muted">
          {hint}
        </p>
      )}
    </div>
  );
}

interface ChoicesProps<T> {
  legend: string;
  value: T;
  options: { value: T; label: string; hint: string }[];
  onChange: (value: T) => void;
}

/** Radio buttons that each explain themselves. */
export function Choices<T extends string>({ legend, value, options, onChange }: ChoicesProps<T>) {
  const name = useId();
  return (
    <fieldset>
      <legend>{legend}</legend>
      <div className="choices">
        {options.map((option) => (
          <label key={option.value} className="choice">
            <input
              type="radio"
              name={name}
              checked={option.value === value}
              onChange={() => onChange(option.value)}
            />
            <strong>{option.label}</strong>
            <span className="muted">{option.hint}</span>
          </label>
        ))}
      </div>
    </fieldset>
  );
}

export function TypeTheName(props: {
  name: string;
  value: string;
  onChange: (to: string) => void;
}) {
  return (
    <TextField
      label={
        <>
          Type <code>{props.name}</code> to confirm
        </>
      }
      value={props.value}
      onChange={props.onChange}
    />
  );
}
