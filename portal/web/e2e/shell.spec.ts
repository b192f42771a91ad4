import type { Locator, Page } from '@playwright/test';
import { inspect } from './support/inspect';
import { button, expect, link, newContext, phase, signIn, test } from './support/test';
import { world } from './support/world';

const { team } = world.tenants;

test('a shared link survives the sign-in, and signing out ends the session', async ({
  browser,
}) => {
  const context = await newContext(browser);
  const page = await context.newPage();
  await page.goto('/tenants?status=Ready');
  await signIn(page, 'outsider');
  await expect(page).toHaveURL('/tenants?status=Ready');
  await expect(page.getByText('You are not in any tenant yet')).toBeVisible();
  await inspect(page, 'fleet-empty');

  await button(page, 'Sign out').click();
  await expect(page.getByRole('heading', { level: 1 })).toHaveText('You are signed out');
  expect((await page.request.get('/api/v1/me')).status()).toBe(401);
  await inspect(page, 'signed-out');
  await page.goto('/signed-out?error=expired');
  await expect(page.getByRole('alert')).toContainText('The sign-in did not finish');
  await expect(link(page, 'Sign in')).toBeVisible();
  await inspect(page, 'sign-in-failed');
  await context.close();
});

test('each page says that it is loading, and that it has failed, and recovers', async ({
  open,
}) => {
  const page = await open('admin', '/signed-out');
  const tenant = `/tenants/${team}`;
  const pages = [
    ['/tenants', '/tenants', 'the tenants'],
    ['/new', '/profiles', 'the profiles'],
    ['/deletions', '/retained', 'the deletions'],
    [tenant, tenant, 'the tenant'],
    [`${tenant}/edit`, tenant, 'the tenant'],
    [`${tenant}/delete`, tenant, 'the tenant'],
    [`${tenant}/people`, `${tenant}/people`, 'the people'],
    [`${tenant}/history`, `${tenant}/history`, 'the history'],
  ] as const;
  for (const [path, call, what] of pages) {
    const held = Promise.withResolvers<undefined>();
    let isBroken = true;
    await page.route(
      (url) => url.pathname === `/api/v1${call}`,
      async (route) => {
        await held.promise;
        await (isBroken ? route.fulfill({ status: 502, body: 'Bad Gateway' }) : route.continue());
      },
    );
    await page.goto(path);
    await expect(page.getByText(`Loading ${what}…`), path).toBeVisible();
    if (path === '/tenants') await inspect(page, 'loading');
    held.resolve(undefined);
    await expect(page.getByRole('alert'), path).toContainText(`Could not load ${what}`);
    if (path === '/tenants') await inspect(page, 'error');
    // Polling may remove the button as soon as the call works, so it is found first.
    await button(page, 'Try again').focus();
    isBroken = false;
    await page.keyboard.press('Enter');
    await expect(page.getByText(/^(Could not load|Loading) /), path).toHaveCount(0);
    await page.unrouteAll({ behavior: 'ignoreErrors' });
  }
});

test('an unknown address or tenant is said to be so', async ({ open }) => {
  const page = await open('admin', '/no/such/page');
  await expect(page).toHaveTitle('Page not found · Tenure');
  await inspect(page, 'not-found');
  await page.goto('/tenants/no-such-tenant');
  await expect(page.getByText('Not found', { exact: true })).toBeVisible();
});

async function tabTo(page: Page, target: Locator) {
  await expect(target).toBeEnabled();
  const hasFocus = () => target.evaluate((it) => it === document.activeElement);
  for (let presses = 0; presses < 60 && !(await hasFocus()); presses++) {
    await page.keyboard.press('Tab');
  }
  await expect(target).toBeFocused();
}

test('a tenant can be created and deleted with the keyboard alone', async ({ open, tenants }) => {
  const name = tenants.name('wayne');
  const page = await open('admin', '/tenants');
  const { keyboard } = page;
  const heading = page.getByRole('heading', { level: 1 });
  const press = async (target: Locator) => {
    await tabTo(page, target);
    await keyboard.press('Enter');
  };
  await expect(heading).toHaveText('Tenants');
  await keyboard.press('Tab');
  await expect(link(page, 'Skip to the content')).toBeFocused();
  await keyboard.press('Enter');
  await expect(heading).toBeFocused();

  await press(link(page, 'Create a tenant'));
  await expect(page.getByRole('heading', { name: 'Create a tenant' })).toBeFocused();
  await tabTo(page, page.getByLabel('Name', { exact: true }));
  await keyboard.type(name);
  for (const step of ['Budget', 'Services', 'Access', 'Safeguards', 'Review']) {
    await press(button(page, 'Next'));
    await expect(page.getByRole('heading', { name: step, exact: true })).toBeFocused();
  }
  await press(button(page, 'Create the tenant'));
  await expect(phase(page)).toHaveText('Ready');

  await press(button(page, 'Suspend'));
  await expect(button(page.getByRole('dialog'), 'Close')).toBeFocused();
  await keyboard.press('Escape');
  await expect(page.getByRole('dialog')).toBeHidden();
  await expect(button(page, 'Suspend')).toBeFocused();

  await press(link(page, 'Delete'));
  await tabTo(page, page.getByLabel(`Type ${name} to confirm`));
  await keyboard.type(name);
  await press(button(page, 'Delete this tenant'));
  await expect(
    page
      .getByRole('list', { name: 'Stages of the deletion' })
      .or(page.getByText('This tenant is gone')),
  ).toBeVisible();
});

test('the theme follows the system until she chooses, and the menu folds on a phone', async ({
  open,
}) => {
  const page = await open('admin', '/deletions');
  const toggle = button(page, 'Dark mode');
  const body = page.locator('body');
  const [light, dark] = ['rgb(245, 246, 250)', 'rgb(14, 17, 26)'];
  await expect(body).toHaveCSS('background-color', light);
  await page.emulateMedia({ colorScheme: 'dark' });
  await expect(body).toHaveCSS('background-color', dark);
  await expect(toggle).toHaveAttribute('aria-pressed', 'true');
  await toggle.click();
  await page.reload();
  await expect(toggle).toHaveAttribute('aria-pressed', 'false');
  await expect(body).toHaveCSS('background-color', light);
  await toggle.click();
  await expect(body).toHaveCSS('background-color', dark);

  await page.setViewportSize({ width: 375, height: 740 });
  const menu = page.getByRole('navigation', { name: 'Main' });
  await expect(menu).toBeHidden();
  await button(page, 'Menu').click();
  await inspect(page, 'menu-narrow');
  await link(menu, 'Tenants').click();
  await expect(page).toHaveURL('/tenants');
  await expect(menu).toBeHidden();
});
