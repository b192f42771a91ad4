const LAST_SIGN_IN = 'tenure.lastSignIn';
const LOOP_MILLISECONDS = 10_000;

let isLeaving = false;

/** Goes to the login page and back here, unless that has just been tried in vain. */
export function signInAgain() {
  if (isLeaving) return;
  isLeaving = true;
  // She may choose to stay, to copy what she has typed.
  setTimeout(() => (isLeaving = false), LOOP_MILLISECONDS);
  const isLoop = Date.now() - Number(sessionStorage.getItem(LAST_SIGN_IN)) < LOOP_MILLISECONDS;
  sessionStorage.setItem(LAST_SIGN_IN, String(Date.now()));
  const next = encodeURIComponent(location.pathname + location.search);
  location.assign(isLoop ? '/signed-out?error=loop' : `/auth/login?next=${next}`);
}

export function noteSignedIn() {
  sessionStorage.removeItem(LAST_SIGN_IN);
}

export async function signOut() {
  const response = await fetch('/auth/logout', {
    method: 'POST',
    headers: { 'content-type': 'application/json' },
    body: '{}',
  });
  if (!response.ok) throw new Error(`The portal answered with status ${response.status}.`);
  isLeaving = true;
  location.assign('/signed-out');
}
