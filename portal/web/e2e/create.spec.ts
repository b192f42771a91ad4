import { inspect, inspectEveryWay } from './support/inspect';
import { button, card, expect, link, phase, test } from './support/test';
import { inCluster, unique, world } from './support/world';

test('the form checks as she goes, shows its plan, and the tenant comes up live', async ({
  open,
  tenants,
}) => {
  const name = tenants.name('stark');
  const markup = '<img src=x onerror=alert(1)> <b>Stark</b>';
  const page = await open('admin', '/tenants');
  const field = (label: string) => page.getByLabel(label, { exact: true });
  const next = async (step: string) => {
    await button(page, 'Next').click();
    await expect(page.getByRole('heading', { name: step, exact: true })).toBeFocused();
  };
  await link(page, 'Create a tenant').click();

  await button(page, 'Next').click();
  await expect(field('Name')).toHaveAccessibleDescription(/Give it a name/);
  await field('Name').fill(world.tenants.team);
  await expect(field('Name')).toHaveAccessibleDescription(/another tenant/);
  await field('Name').fill(name);
  await expect(field('Name')).toHaveAttribute('aria-invalid', 'false');
  await field('Display name').fill(markup);
  await page.getByRole('radio', { name: /^careful/ }).check();
  await inspectEveryWay(page, 'create-basics');
  await next('Budget');

  await field('CPU requested').fill('100000');
  await expect(field('CPU requested')).toHaveAttribute('aria-invalid', 'true');
  await expect(field('CPU requested')).toHaveAccessibleDescription(/ceiling/);
  await button(page, 'Add a namespace').click();
  await expect(field('Short name')).toBeFocused();
  await field('Short name').fill('dev');
  await inspectEveryWay(page, 'create-budget');
  await page.getByRole('button', { name: /^Review/ }).click();
  await expect(button(page, 'Create the tenant')).toBeDisabled();
  await button(page, 'Go to Budget').click();
  await field('CPU requested').fill('2');
  await next('Services');

  await button(page, 'Add a bucket').click();
  await field('Bucket name').fill('Not A Bucket');
  await expect(field('Bucket name')).toHaveAccessibleDescription(/Not A Bucket/);
  await field('Bucket name').fill('models');
  await field('Give it a PostgreSQL database').check();
  await expect(field('Bucket name')).toHaveAttribute('aria-invalid', 'false');
  await inspect(page, 'create-services');
  await next('Access');

  await button(page, 'Add an owner').click();
  await field('Name in Kubernetes').fill('oidc:tony');
  await button(page, 'Add a role').click();
  await page.getByRole('group', { name: 'role 1' }).getByLabel('Name in').fill('oidc:pepper');
  await inspect(page, 'create-access');
  await next('Safeguards');
  await expect(page.getByRole('group', { name: 'Adopt' })).toBeVisible();
  await inspect(page, 'create-safeguards');
  await next('Review');

  const created = page.getByRole('list', { name: 'Created' });
  await expect(created).toContainText(`tenant-${name}--dev`);
  await expect(created).toContainText(`${name}--models`);
  await expect(page.locator('pre')).toContainText('kind: PlatformTenant');
  await expect(page.locator('pre')).toContainText(markup);
  await inspectEveryWay(page, 'create-review');
  expect(await inCluster(name, '.metadata.name')).toBe('');

  await button(page, 'Create the tenant').click();
  await expect(page.getByRole('list', { name: 'Progress' })).toContainText('Accepted: done');
  await inspect(page, 'tenant-coming-up');
  await expect(phase(page)).toHaveText('Ready');
  await expect(card(page, 'Services')).toContainText(`${name}--models`);
  await expect(card(page, 'Budget').getByRole('meter', { name: 'CPU requested' })).toHaveAttribute(
    'aria-valuetext',
    '0 of 2',
  );
  expect(await inCluster(name, '.spec.access[0].subject.name')).toBe('oidc:pepper');

  await test.step('markup in its display name stays text', async () => {
    await expect(page.getByRole('heading', { level: 1 })).toHaveText(markup);
    await expect(page.locator('main img, main b')).toHaveCount(0);
    await page.goto(`/tenants?search=${name}`);
    await expect(link(page, markup)).toBeVisible();
    await expect(page.locator('main img, main b')).toHaveCount(0);
  });
});

test('adoption is offered only with the right to it, and input is not lost by a slip', async ({
  open,
}) => {
  const page = await open('operator', '/new?step=safeguards');
  await page.getByLabel('Protect it from deletion').check();
  await expect(page.getByRole('group', { name: 'Adopt' })).toHaveCount(0);

  await link(page, 'Cancel').click();
  await expect(page.getByRole('dialog', { name: 'Leave without saving?' })).toBeVisible();
  await inspect(page, 'dialog-leave');
  await button(page, 'Keep editing').click();
  await expect(page.getByLabel('Protect it from deletion')).toBeChecked();
  await link(page, 'Cancel').click();
  await button(page, 'Discard my changes').click();
  await expect(page).toHaveURL('/tenants');
});

test('a creation that has failed can be corrected and tried again', async ({ open }) => {
  const name = unique('initrode');
  const page = await open('admin', '/signed-out');
  // For real, the cluster would have to change between the dry run and the worker's turn.
  const request = {
    id: 1,
    name,
    kind: 'Create',
    outcome: 'Failed',
    failure: 'the profile is gone',
    requestedAt: new Date().toISOString(),
    changes: [],
  };
  const view = {
    name,
    request,
    spec: { displayName: 'Initrode' },
    can: { edit: true },
    unknown: [],
  };
  await page.route('**/api/v1/requests', (route) => route.fulfill({ json: { items: [request] } }));
  await page.route(`**/api/v1/tenants/${name}`, (route) => route.fulfill({ json: view }));

  await page.goto('/tenants');
  await expect(card(page, 'Requests not carried out')).toContainText('The profile is gone.');
  await inspect(page, 'fleet-failed-request');
  await link(page, name).click();
  await expect(page.getByRole('alert')).toContainText('The profile is gone.');
  await inspect(page, 'tenant-not-created');
  await link(page, 'Correct it and try again').click();
  await expect(page.getByLabel('Display name')).toHaveValue('Initrode');
  await button(page, 'Review').click();
  await expect(button(page, 'Create the tenant')).toBeEnabled();
});
