import { inspect, inspectEveryWay } from './support/inspect';
import { button, card, expect, link, phase, test } from './support/test';
import { credentialsOf, inCluster, kubectl, unique } from './support/world';

const WITH_DATA = { profile: 'careful', storage: { buckets: [{ name: 'models' }] } };

const namespaceId = (name: string) =>
  kubectl([
    'get',
    'namespace',
    `tenant-${name}`,
    '--ignore-not-found',
    '-o',
    'jsonpath={.metadata.uid}',
  ]);

test('a deletion shows what it destroys, counts down, and can be undone or hastened', async ({
  open,
  tenants,
}) => {
  const name = await tenants.create('soylent', {
    ...WITH_DATA,
    displayName: 'Soylent Foods',
    database: { enabled: true },
  });
  const credentials = await credentialsOf(name);
  const page = await open('admin', `/tenants/${name}`);
  const confirmation = page.getByLabel(`Type ${name} to confirm`);
  await link(page, 'Delete').click();

  const destroyed = page.getByRole('list', { name: /^Destroyed/ });
  await expect(destroyed).toContainText(`Namespace tenant-${name}`);
  await expect(destroyed).toContainText(`${name}--models`);
  await expect(destroyed).toContainText(`tenant_${name.replaceAll('-', '_')}`);
  await expect(page.getByText('You have 3 days to undo this')).toBeVisible();
  await confirmation.fill(name.slice(0, -1));
  await expect(button(page, 'Delete this tenant')).toBeDisabled();
  await confirmation.fill(name);
  await inspectEveryWay(page, 'delete');
  await button(page, 'Delete this tenant').click();

  const timer = page.getByRole('timer');
  await expect(timer).toContainText(/02 days\s+23 hours/);
  await expect(timer).not.toHaveText((await timer.textContent()) ?? '');
  await inspectEveryWay(page, 'deletion-countdown');
  await button(page, 'Undo').click();
  await expect(phase(page)).toHaveText('Ready');
  expect(await inCluster(name, '.metadata.deletionTimestamp')).toBe('');
  expect((await credentialsOf(name)).join() === credentials.join()).toBe(true);

  await tenants.settled(name);
  await tenants.delete(name);
  await button(page, 'Destroy now').click();
  const dialog = page.getByRole('dialog');
  await expect(destroyed).toContainText(`${name}--models`);
  await expect(button(dialog, 'Destroy now')).toBeDisabled();
  await confirmation.fill(name);
  await inspect(page, 'dialog-destroy');
  await button(dialog, 'Destroy now').click();
  await expect(page.getByText('This tenant is gone')).toBeVisible();
  expect(await namespaceId(name)).toBe('');
  await inspect(page, 'tenant-gone');
  await link(page, 'History').click();
  await expect(card(page, 'History')).toContainText('Confirm the deletion');
});

test('data that is kept can be restored, and purged', async ({ open, tenants }) => {
  const name = await tenants.create('oscorp', WITH_DATA);
  const namespace = await namespaceId(name);
  const page = await open('admin', `/tenants/${name}/delete`);
  const dialog = page.getByRole('dialog');
  const item = (title: string) =>
    card(page, title).getByRole('listitem').filter({ hasText: name }).first();

  await page.getByRole('radio', { name: /^Keep the data/ }).check();
  await expect(page.getByRole('list', { name: /^Kept/ })).toContainText(`${name}--models`);
  await expect(page.getByRole('list', { name: /^Destroyed/ })).toHaveCount(0);
  await page.getByLabel(`Type ${name} to confirm`).fill(name);
  await inspect(page, 'delete-keep');
  await button(page, 'Delete, and keep the data').click();
  await button(page, 'End access now').click();
  await button(dialog, 'End access now').click();
  await expect(page.getByText('This tenant is deleted, and its data is kept')).toBeVisible();

  await link(page, 'See what is retained').click();
  await expect(item('Retained')).toContainText(`${name}--models`);
  await inspectEveryWay(page, 'deletions-retained');
  await button(item('Retained'), 'Restore').click();
  await inspect(page, 'dialog-restore');
  await button(dialog, 'Restore').click();
  await expect(phase(page)).toHaveText('Ready');
  expect(await namespaceId(name)).toBe(namespace);

  await test.step('a deletion that would destroy the data is turned into a retention', async () => {
    await tenants.settled(name);
    await tenants.edit(name, { deletionPolicy: 'Delete' });
    await tenants.delete(name);
    await link(page, 'Deletions').click();
    await expect(item('Under way').getByRole('timer')).toContainText('left to undo');
    await button(item('Under way'), 'Keep the data').click();
    await inspect(page, 'dialog-keep');
    await button(dialog, 'Keep the data').click();
    await expect(item('Under way')).toHaveCount(0);
  });

  await button(item('Retained'), 'Purge').click();
  await expect(dialog.getByRole('list', { name: 'Destroyed' })).toContainText(`${name}--models`);
  await expect(button(dialog, 'Purge for good')).toBeDisabled();
  await dialog.getByLabel(`Type ${name} to confirm`).fill(name);
  await inspect(page, 'dialog-purge');
  await button(dialog, 'Purge for good').click();
  await expect.poll(() => namespaceId(name)).toBe('');
  await expect(item('Retained')).toHaveCount(0);
});

test('held deletions wait for a decision, one by one or all at once', async ({ open, tenants }) => {
  const group = unique('group');
  const held = async (word: string) => {
    const name = await tenants.create(word, {
      profile: 'careful',
      displayName: `${word} ${group}`,
    });
    await tenants.delete(name);
    await tenants.hold(name);
    return name;
  };
  const [doomed, ...saved] = await Promise.all([held('duff'), held('gringotts'), held('nakatomi')]);
  const page = await open('admin', `/tenants/${doomed}`);
  await expect(phase(page)).toHaveText('Deletion held');
  await expect(page.getByText('Nothing has been destroyed, and the tenant')).toBeVisible();
  await inspect(page, 'tenant-held');

  await link(page, 'Deletions').click();
  // Other tests' deletions must not be undone with these.
  await page.getByRole('searchbox').fill(group);
  await expect(page).toHaveURL(`/deletions?search=${group}`);
  const list = card(page, 'Held for a decision');
  const item = (name: string) => list.getByRole('listitem').filter({ hasText: name });
  for (const name of saved) await expect(item(name)).toBeVisible();
  await inspectEveryWay(page, 'deletions-held');

  const dialog = page.getByRole('dialog');
  await button(item(doomed), 'Confirm deletion').click();
  await expect(dialog.getByRole('list', { name: /^Destroyed/ })).toContainText(`tenant-${doomed}`);
  await expect(dialog).not.toContainText('kubectl');
  await dialog.getByLabel(`Type ${doomed} to confirm`).fill(doomed);
  await inspect(page, 'dialog-confirm');
  await button(dialog, 'Let the deletion go on').click();
  await expect(card(page, 'Under way')).toContainText(doomed);

  await button(list, 'Undo 2 deletions').click();
  for (const name of saved) await expect.poll(() => inCluster(name, '.status.phase')).toBe('Ready');
  expect(await inCluster(doomed, '.status.deletion')).toBe('Waiting');
  await page.getByRole('searchbox').fill(`not ${group}`);
  await expect(page.getByText('No deletion matches')).toBeVisible();
});
