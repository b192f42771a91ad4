import createClient from 'openapi-fetch';
import { noteServerTime } from '../lib/clock';
import type { paths } from './schema';
import { signInAgain } from './session';
import type { Problem, Violation } from './types';

export const api = createClient<paths>();

/** A refusal from the API. Its status is 0 if no answer came. */
export class ApiError extends Error {
  readonly violations: Violation[];

  constructor(
    readonly status: number,
    readonly problem: Partial<Problem> = {},
  ) {
    super(
      problem.detail ??
        (status ? `The portal answered with status ${status}.` : 'The portal cannot be reached.'),
    );
    this.violations = problem.violations ?? [];
  }
}

export const statusOf = (error: unknown) => (error instanceof ApiError ? error.status : undefined);

export const violationsOf = (error: unknown) => (error instanceof ApiError ? error.violations : []);

/** The body of a successful answer. Anything else is thrown as an `ApiError`. */
export async function answer<T>(
  call: Promise<{ data?: T; error?: unknown; response: Response }>,
): Promise<T> {
  const { data, error, response } = await call.catch(() => {
    throw new ApiError(0);
  });
  noteServerTime(response.headers.get('date'));
  if (response.ok) return data as T;
  if (response.status === 401) signInAgain();
  // A proxy in front of the portal answers in text.
  throw new ApiError(response.status, typeof error === 'object' && error ? error : {});
}
