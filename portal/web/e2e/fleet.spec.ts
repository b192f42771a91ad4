import { inspect, inspectEveryWay } from './support/inspect';
import { button, card, expect, link, phase, test } from './support/test';
import { kubectl, unique, world } from './support/world';

const { team, other, gitops } = world.tenants;

test('what needs attention comes first, and its page gives the remedy', async ({
  open,
  tenants,
}) => {
  const profile = unique('fleeting');
  const manifest = { apiVersion: 'tenure.dev/v1alpha1', kind: 'TenantProfile', spec: {} };
  await kubectl(['create', '-f', '-'], { ...manifest, metadata: { name: profile } });
  // Other tests' tenants share the fleet, so a search picks out these two.
  const word = unique('group');
  const [healthy, name] = await Promise.all([
    tenants.create('abacus', { displayName: `Abacus ${word}` }),
    tenants.create('zenith', { displayName: `Zenith ${word}`, profile }),
  ]);
  await kubectl(['delete', 'tenantprofile', profile]);

  const page = await open('admin', '/');
  const names = card(page, 'Fleet').getByRole('rowheader');
  await expect(page.getByRole('link', { name: /[1-9]\d* Need attention/ })).toBeVisible();
  await inspectEveryWay(page, 'fleet');
  await page.getByRole('searchbox').fill(word);
  await expect(names).toHaveText([new RegExp(name), new RegExp(healthy)]);

  await page.getByRole('link', { name: /Need attention/ }).click();
  await expect(page).toHaveURL('/tenants?status=attention');
  await expect(page.getByRole('searchbox')).toHaveValue('');
  await page.getByRole('searchbox').fill(word);
  await expect(names).toHaveText([new RegExp(name)]);
  await link(page, `Zenith ${word}`).click();
  await expect(phase(page)).toHaveText('Degraded');
  const trouble = page.getByRole('alert').filter({ hasText: 'Profile not found' }).first();
  await expect(trouble).toContainText(profile);
  await expect(trouble).toContainText('What to do:');
  await inspect(page, 'tenant-degraded');
});

test('a search is in the address, so it can be shared', async ({ open }) => {
  const page = await open('admin', '/tenants');
  const names = page.getByRole('rowheader');
  await page.getByRole('searchbox').fill(other);
  await page.getByRole('combobox', { name: 'Status' }).selectOption('Ready');
  await expect(page).toHaveURL(new RegExp(`search=${other}`));
  await expect(names).toHaveText([new RegExp(other)]);

  await page.reload();
  await expect(page.getByRole('searchbox')).toHaveValue(other);
  await expect(page.getByRole('combobox', { name: 'Status' })).toHaveValue('Ready');
  await expect(names).toHaveText([new RegExp(other)]);

  await page.getByRole('searchbox').fill('no such tenant');
  await expect(page.getByText('No tenant matches')).toBeVisible();
  await inspect(page, 'fleet-no-match');
  await link(page, 'Show all tenants').click();
  await expect(page.getByRole('searchbox')).toHaveValue('');
  await expect(names.nth(1)).toBeVisible();
});

test('a large fleet is paged', async ({ open }) => {
  const page = await open('admin', '/signed-out');
  const real = await page.request.get(`/api/v1/tenants?search=${team}`);
  const { items, counts } = (await real.json()) as { items: object[]; counts: object };
  // Thirty real tenants would take minutes.
  const all = Array.from({ length: 30 }, (_, index) => ({ ...items[0], name: `copy-${index}` }));
  await page.route('**/api/v1/tenants?*', (route) => {
    const query = new URL(route.request().url()).searchParams;
    const shown = all.slice(Number(query.get('offset'))).slice(0, Number(query.get('limit')));
    return route.fulfill({ json: { items: shown, total: all.length, counts } });
  });
  await page.goto('/tenants');
  await expect(page.getByText('1 to 25 of 30 tenants')).toBeVisible();
  await link(page, 'Next').click();
  await expect(page).toHaveURL(/page=2/);
  await expect(page.getByRole('rowheader')).toHaveCount(5);
  await expect(page.getByRole('rowheader').first()).toContainText('copy-25');
  await expect(button(page, 'Next')).toBeDisabled();
});

test('a tenant that kubectl manages is read-only, and says why', async ({ open }) => {
  const page = await open('admin', `/tenants/${gitops}`);
  const notice = page.getByRole('status').filter({ hasText: 'This tenant is read-only here' });
  await expect(notice).toContainText(/kubectl|Git/);
  await expect(link(page, 'Edit')).toHaveCount(0);
  await expect(link(page, 'Delete')).toHaveCount(0);
  await inspect(page, 'tenant-read-only');

  await link(page, 'History').click();
  await expect(page.getByText('Nothing has been asked for here')).toBeVisible();
  await page.goto(`/tenants/${gitops}/edit`);
  await expect(page.getByText('This tenant cannot be edited here')).toBeVisible();
  await page.goto(`/tenants/${gitops}/delete`);
  await expect(page.getByText('This tenant cannot be deleted here')).toBeVisible();
});
