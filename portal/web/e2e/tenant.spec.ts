import { inspect, inspectEveryWay } from './support/inspect';
import { button, card, expect, link, phase, test } from './support/test';
import { credentialsOf, inCluster, world } from './support/world';

const { team } = world.tenants;

test('a tenant is shown whole, with charts and no credential', async ({ open }) => {
  const page = await open('admin', '/signed-out');
  const answers: Promise<string>[] = [];
  page.on('response', (it) => answers.push(it.text().catch(() => '')));
  const pages: string[] = [];

  await page.goto(`/tenants/${team}`);
  await expect(phase(page)).toHaveText('Ready');
  await expect(card(page, 'Budget').getByRole('meter').first()).toHaveAttribute(
    'aria-valuetext',
    /\d.* of \d/,
  );
  await expect(card(page, 'Stored data').getByRole('meter', { name: 'Database' })).toHaveAttribute(
    'aria-valuetext',
    /MiB/,
  );
  await expect(card(page, 'Namespaces').getByRole('listitem')).toHaveCount(3);
  await expect(card(page, 'Services')).toContainText('tenure-storage');
  await expect(card(page, 'Services')).toContainText('tenure-database');
  await inspectEveryWay(page, 'tenant');
  pages.push(await page.content());

  await link(page, 'YAML').click();
  await expect(page.locator('pre')).toContainText(`name: ${team}`);
  await inspect(page, 'tenant-yaml');
  pages.push(await page.content());
  await link(page, 'History').click();
  await expect(card(page, 'History')).toContainText('Create the tenant');
  pages.push(await page.content());
  await button(page, 'Rotate credentials').click();
  await expect(button(page, 'Rotate')).toBeEnabled();
  pages.push(await page.content());

  const credentials = await credentialsOf(team);
  expect(credentials.length).toBeGreaterThanOrEqual(3);
  const everything = [...pages, ...(await Promise.all(answers))].join('\n');
  expect(credentials.filter((it) => everything.includes(it))).toHaveLength(0);
});

test('a use that is unknown is not drawn as zero', async ({ open }) => {
  const page = await open('admin', '/signed-out');
  // Kubernetes counts a quota within moments, so this state cannot be held for real.
  const real = await page.request.get(`/api/v1/tenants/${team}`);
  const view = (await real.json()) as { tenant: object };
  const budget = [
    { resource: 'pods', hard: '20', atLeast: '3' },
    { resource: 'requests.cpu', hard: '8', used: '7', percent: 87 },
    { resource: 'requests.memory', hard: '32Gi', used: '12Gi', percent: 37 },
  ];
  await page.route(`**/api/v1/tenants/${team}`, (route) =>
    route.fulfill({ json: { ...view, tenant: { ...view.tenant, budget, usage: null } } }),
  );
  await page.goto(`/tenants/${team}`);
  await expect(card(page, 'Budget')).toContainText('At least 3 of 20');
  await expect(card(page, 'Budget').getByRole('meter')).toHaveText(['87%', '37%']);
  await expect(card(page, 'Stored data')).toContainText('Not measured yet');
  await expect(card(page, 'Stored data').getByRole('meter')).toHaveCount(0);
  await inspect(page, 'tenant-unknown-use');
});

test('rotating, suspending and resuming each show a plan, and go into the history', async ({
  open,
  tenants,
}) => {
  const name = await tenants.create('tyrell', { storage: { buckets: [{ name: 'data' }] } });
  const before = await credentialsOf(name);
  const page = await open('operator', `/tenants/${name}`);
  const dialog = page.getByRole('dialog');

  await button(page, 'Rotate credentials').click();
  await expect(dialog).toContainText('tenure-storage');
  await inspect(page, 'dialog-rotate');
  await button(dialog, 'Rotate').click();
  await expect(dialog).toBeHidden();
  const isNew = (all: string[]) => all.length > 0 && all.every((it) => !before.includes(it));
  await expect.poll(async () => isNew(await credentialsOf(name))).toBe(true);

  await button(page, 'Suspend').click();
  await expect(dialog.getByRole('list', { name: /^Kept/ })).toContainText(`${name}--data`);
  await inspectEveryWay(page, 'dialog-suspend');
  await button(dialog, 'Suspend').click();
  await expect(phase(page)).toHaveText('Suspended');
  await inspect(page, 'tenant-suspended');

  await button(page, 'Resume').click();
  await dialog.getByRole('radio', { name: /Until a date/ }).check();
  await expect(button(dialog, 'Resume')).toBeDisabled();
  await dialog.getByLabel('Suspend again at').fill('2040-03-01T12:00');
  await expect(dialog).toContainText('2040-03-01T12:00:00Z');
  await inspect(page, 'dialog-resume');
  await button(dialog, 'Resume').click();
  await expect(phase(page)).toHaveText('Ready');
  await expect(page.getByText('This tenant will be suspended on 1 Mar 2040')).toBeVisible();
  expect(await inCluster(name, '.spec.suspendAt')).toBe('2040-03-01T12:00:00Z');

  await link(page, 'History').click();
  const history = card(page, 'History');
  await expect(history.getByRole('heading', { level: 3 })).toHaveText([
    'Resume',
    'Suspend',
    'Rotate the credentials',
    'Create the tenant',
  ]);
  await expect(history.getByRole('listitem').first()).toContainText(world.people.operator.username);
  await expect(history.getByRole('listitem').first()).toContainText('Done');
  await inspectEveryWay(page, 'history');
});

test('two people who edit at once both keep their changes', async ({ open, tenants }) => {
  const namespaceMetadata = { labels: { 'example.com/team': 'research' } };
  const name = await tenants.create('cyberdyne', { namespaceMetadata });
  const hers = await open('admin', `/tenants/${name}`);
  await link(hers, 'Edit').click();
  await hers.getByLabel('Display name').fill('Cyberdyne Systems');
  await button(hers, 'Review changes').click();
  await expect(hers.getByRole('insertion').first()).toHaveText('Cyberdyne Systems');
  await expect(button(hers, 'Save the changes')).toBeEnabled();
  await inspect(hers, 'edit-review');

  const his = await open('operator', `/tenants/${name}/edit?step=budget`);
  await his.getByLabel('Pods', { exact: true }).fill('17');
  await button(his, 'Review changes').click();
  await button(his, 'Save the changes').click();
  await expect(card(his, 'Budget')).toContainText('of 17');

  const answer = hers.waitForResponse((it) => it.request().method() === 'PUT');
  await button(hers, 'Save the changes').click();
  expect((await answer).status()).toBe(412);
  await expect(hers.getByText(/changed this tenant while you were editing/)).toContainText(
    world.people.operator.username,
  );
  await expect(button(hers, 'Save the changes')).toBeDisabled();
  await inspect(hers, 'edit-conflict');
  await button(hers, 'Combine both changes').click();
  await button(hers, 'Save the changes').click();

  await expect(hers.getByRole('heading', { level: 1 })).toHaveText('Cyberdyne Systems');
  await expect.poll(() => inCluster(name, '.spec.displayName')).toBe('Cyberdyne Systems');
  expect(JSON.parse(await inCluster(name, '.spec'))).toMatchObject({
    quota: { hard: { pods: '17' } },
    // The form has no field for this.
    namespaceMetadata,
  });
});
