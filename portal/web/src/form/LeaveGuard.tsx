import { useEffect } from 'react';
import { useBlocker } from 'react-router';
import { Button } from '../ui/Button';
import { Dialog } from '../ui/Dialog';

/** The state of a navigation that follows a save, and so loses nothing. */
export const SAVED = 'saved';

/** Asks before her input is lost. It is rendered only while there is some. */
export function LeaveGuard() {
  const blocker = useBlocker(
    ({ currentLocation, nextLocation }) =>
      currentLocation.pathname !== nextLocation.pathname && nextLocation.state !== SAVED,
  );
  useEffect(() => {
    const ask = (event: Event) => event.preventDefault();
    addEventListener('beforeunload', ask);
    return () => removeEventListener('beforeunload', ask);
  }, []);
  if (blocker.state !== 'blocked') return null;
  return (
    <Dialog
      title="Leave without saving?"
      cancel="Keep editing"
      onClose={() => blocker.reset()}
      onSubmit={() => blocker.proceed()}
      confirm={
        <Button type="submit" look="danger">
          Discard my changes
        </Button>
      }
    >
      <p>What you have entered has not been sent.</p>
    </Dialog>
  );
}
