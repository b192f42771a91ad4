import { Button } from './Button';
import { toast } from './toasts';

/** A command or a manifest. It wraps, so that nothing has to be scrolled sideways. */
export function Code({ what, children }: { what: string; children: string }) {
  const copy = () =>
    navigator.clipboard.writeText(children).then(
      () => toast(`Copied ${what}.`),
      () => toast('The browser refused to copy. Select the text instead.'),
    );
  return (
    <div className="code">
      <pre>{children.trimEnd()}</pre>
      <Button look="quiet" icon="copy" aria-label={`Copy ${what}`} onClick={() => void copy()} />
    </div>
  );
}
