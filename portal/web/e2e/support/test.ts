import {
  type Browser,
  type BrowserContext,
  test as base,
  expect,
  type Page,
} from '@playwright/test';
import { Tenants } from './tenants';
import { type Who, world } from './world';

type Session = Awaited<ReturnType<BrowserContext['storageState']>>;

const sessions = new Map<Who, Session>();

export const newContext = (browser: Browser, storageState?: Session) =>
  browser.newContext({
    baseURL: world.url,
    storageState,
    viewport: { width: 1280, height: 800 },
    locale: 'en-GB',
    timezoneId: 'UTC',
    reducedMotion: 'reduce',
    // Keycloak's certificate is from the sandbox's own CA.
    ignoreHTTPSErrors: true,
  });

/** Fills in Keycloak's form, which with Organizations asks for the password on a second page. */
export async function signIn(page: Page, who: Who) {
  const { username, password } = world.people[who];
  await page.locator('#username').fill(username);
  if (!(await page.locator('#password').isVisible())) await page.locator('#kc-login').click();
  await page.locator('#password').fill(password);
  await page.locator('#kc-login').click();
  await expect(page.getByRole('button', { name: 'Sign out' })).toBeVisible();
}

/** Notes what no page may ever do. */
function watch(page: Page, faults: string[]) {
  page.on('request', (request) => {
    const { origin } = new URL(request.url());
    if (origin !== new URL(world.url).origin) faults.push(`a request to ${request.url()}`);
  });
  page.on('pageerror', (error) => faults.push(error.message));
  page.on('console', (message) => {
    // The browser logs each refusal by the API, and the tests ask for those.
    const isRefusal =
      message.text().startsWith('Failed to load resource') &&
      message.location().url.includes('/api/v1/');
    if (message.type() === 'error' && !isRefusal) faults.push(message.text());
  });
}

interface Fixtures {
  /** Opens a page as that person, who signs in once for the whole run. */
  open: (who: Who, path: string) => Promise<Page>;
  tenants: Tenants;
}

export const test = base.extend<Fixtures>({
  open: async ({ browser }, provide) => {
    const contexts = new Map<Who, BrowserContext>();
    const faults: string[] = [];
    await provide(async (who, path) => {
      const context = contexts.get(who) ?? (await newContext(browser, sessions.get(who)));
      contexts.set(who, context);
      const page = await context.newPage();
      if (!sessions.has(who)) {
        await page.goto('/auth/login?next=/tenants');
        await signIn(page, who);
        sessions.set(who, await context.storageState());
      }
      watch(page, faults);
      await page.goto(path);
      return page;
    });
    for (const [who, context] of contexts) {
      // The portal may have renewed the cookie.
      sessions.set(who, await context.storageState());
      await context.close();
    }
    expect(faults).toEqual([]);
  },
  tenants: async ({ open }, provide) => {
    const page = await open('admin', '/signed-out');
    const tenants = new Tenants(page.request);
    await provide(tenants);
    await tenants.cleanUp();
  },
});

export { expect };

export const phase = (page: Page) => page.getByRole('status', { name: 'Phase' });

export const button = (within: Pick<Page, 'getByRole'>, name: string) =>
  within.getByRole('button', { name, exact: true });

export const link = (within: Pick<Page, 'getByRole'>, name: string) =>
  within.getByRole('link', { name, exact: true });

export const card = (page: Page, name: string) => page.getByRole('region', { name, exact: true });
