// Each of these runs only when $TENURE_PORTAL_OUTAGE says that its service is cut off.
import { inspect } from './support/inspect';
import { button, card, expect, link, phase, test } from './support/test';
import { inCluster, unique, world } from './support/world';

const { team } = world.tenants;

test(
  'without Temporal, a request is stored and waits',
  { tag: '@temporal-down' },
  async ({ open }) => {
    const name = process.env.TENURE_PORTAL_TENANT ?? unique('patient');
    const page = await open('admin', '/new');
    await expect(page.getByText('Temporal is down', { exact: true })).toBeVisible();
    await page.getByLabel('Name', { exact: true }).fill(name);
    await button(page, 'Review').click();
    await button(page, 'Create the tenant').click();

    await expect(
      page.getByText('The request to create this tenant is stored and waiting'),
    ).toBeVisible();
    await expect(page.getByText('It will be carried out when Temporal is back.')).toBeVisible();
    await inspect(page, 'temporal-down');
    await page.goto('/tenants');
    const request = card(page, 'Requests not carried out')
      .getByRole('listitem')
      .filter({ hasText: name });
    await expect(request).toContainText('Waiting');
    await inspect(page, 'temporal-down-fleet');
    expect(await inCluster(name, '.metadata.name')).toBe('');
  },
);

test(
  'without the registry, tenants can still be seen',
  { tag: '@registry-down' },
  async ({ open }) => {
    const page = await open('admin', `/tenants/${team}`);
    await expect(page.getByText('The registry is down', { exact: true })).toBeVisible();
    await expect(phase(page)).toHaveText('Ready');
    await inspect(page, 'registry-down');
    await link(page, 'History').click();
    await expect(card(page, 'History')).toContainText('The registry is not answering');
  },
);

test('without the API server, the page says so', { tag: '@apiserver-down' }, async ({ open }) => {
  const page = await open('admin', '/tenants');
  await expect(page.getByText('The Kubernetes API server is down', { exact: true })).toBeVisible();
  await expect(
    page.getByText('The Kubernetes API server is not answering', { exact: true }),
  ).toBeVisible();
  await expect(page.getByRole('row')).toHaveCount(0);
  await inspect(page, 'apiserver-down');
});
