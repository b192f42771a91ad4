import { readFile } from 'node:fs/promises';
import { inspect, inspectEveryWay } from './support/inspect';
import { button, card, expect, link, phase, test } from './support/test';
import { world } from './support/world';

const { team, other } = world.tenants;
const FORBIDDEN = 'You do not have access to this';

test("a tenant's admin adds and removes people, and gets a kubeconfig", async ({ open }) => {
  const { username } = world.people.newcomer;
  const page = await open('acmeAdmin', `/tenants/${team}/people`);
  const people = card(page, 'People');
  const account = page.getByLabel('User name or e-mail address');
  const role = people.getByLabel(`Role of ${username}`);
  await expect(people).toContainText(world.people.acmeMember.username);
  await expect(link(page, 'Edit')).toHaveCount(0);

  await account.fill('nobody-by-this-name');
  await button(page, 'Add').click();
  await expect(account).toHaveAttribute('aria-invalid', 'true');
  await account.fill(username);
  await button(page, 'Add').click();
  await expect(role).toHaveValue('Member');
  await role.selectOption('Admin');
  await expect(page.getByText(`${username} is now an admin.`)).toBeVisible();
  await page.reload();
  await expect(role).toHaveValue('Admin');
  await inspectEveryWay(page, 'people');

  await button(people, `Remove ${username}`).click();
  await inspect(page, 'dialog-remove-person');
  await button(page.getByRole('dialog'), 'Remove').click();
  await expect(role).toHaveCount(0);
  await expect(people).toContainText(world.people.acmeMember.username);

  const download = page.waitForEvent('download');
  await button(page, 'Download kubeconfig').click();
  const kubeconfig = await readFile(await (await download).path(), 'utf8');
  expect(kubeconfig).toContain(`tenant-${team}`);
  expect(kubeconfig).toContain('oidc-login');
  expect(kubeconfig).not.toMatch(/token:|client-key|client-secret/);
});

test('a member sees only her own tenant, and can change nothing', async ({ open }) => {
  const page = await open('acmeMember', '/');
  await expect(page.getByRole('heading', { level: 1 })).toHaveText('Your tenants');
  await expect(page.getByRole('rowheader')).toHaveText([new RegExp(team)]);
  await expect(page.getByRole('navigation', { name: 'Main' }).getByRole('link')).toHaveText([
    'Tenants',
  ]);
  await inspect(page, 'fleet-member');

  await page.getByRole('rowheader').getByRole('link').click();
  await expect(phase(page)).toHaveText('Ready');
  await expect(page.getByRole('main').getByRole('button')).toHaveCount(0);
  await expect(link(page, 'Delete')).toHaveCount(0);
  await inspect(page, 'tenant-member');
  await link(page, 'People and access').click();
  await expect(button(page, 'Download kubeconfig')).toBeVisible();
  await expect(button(page, 'Add')).toHaveCount(0);

  const own = ['edit', 'delete', 'history', 'manifest'].map((it) => `/tenants/${team}/${it}`);
  for (const path of [...own, '/new', '/deletions', `/tenants/${other}`]) {
    await page.goto(path);
    await expect(page.getByText(FORBIDDEN), path).toBeVisible();
  }
  await inspect(page, 'forbidden');
});
