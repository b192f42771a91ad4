import { type ReactNode, useId, useLayoutEffect, useRef } from 'react';
import { Button } from './Button';

interface Props {
  title: string;
  onClose: () => void;
  onSubmit: () => void;
  /** The submit button. */
  confirm: ReactNode;
  cancel?: string;
  children: ReactNode;
}

/** Open for as long as it is rendered. The browser traps the focus, and gives it back. */
export function Dialog({ title, onClose, onSubmit, confirm, cancel = 'Cancel', children }: Props) {
  const ref = useRef<HTMLDialogElement>(null);
  const id = useId();
  useLayoutEffect(() => {
    const dialog = ref.current;
    dialog?.showModal();
    return () => dialog?.close();
  }, []);
  return (
    <dialog
      ref={ref}
      aria-labelledby={id}
      onCancel={(event) => {
        event.preventDefault();
        onClose();
      }}
    >
      <form
        onSubmit={(event) => {
          event.preventDefault();
          onSubmit();
        }}
      >
        <div className="dialog-head">
          <h2 id={id}>{title}</h2>
          <Button look="quiet" icon="close" aria-label="Close" onClick={onClose} />
        </div>
        <div className="dialog-body stack">{children}</div>
        <div className="dialog-foot">
          <Button onClick={onClose}>{cancel}</Button>
          {confirm}
        </div>
      </form>
    </dialog>
  );
}
