import { join } from 'node:path';
import { AxeBuilder } from '@axe-core/playwright';
import { expect, type Page } from '@playwright/test';

/** Checks the page with axe, and saves a screenshot if $TENURE_SCREENSHOTS names a folder. */
export async function inspect(page: Page, name: string) {
  const folder = process.env.TENURE_SCREENSHOTS;
  if (folder) {
    const fullPage = (await page.getByRole('dialog').count()) === 0;
    await page.screenshot({ path: join(folder, `${name}.png`), fullPage });
  }
  // Legacy mode spares a second page for each run, and differs only for frames of other origins.
  const { violations } = await new AxeBuilder({ page })
    .setLegacyMode()
    .options({ resultTypes: ['violations'] })
    .analyze();
  const found = violations.flatMap(({ id, nodes }) =>
    nodes.map((node) => `${id}: ${node.html} ${node.failureSummary ?? ''}`),
  );
  expect.soft(found, `axe on ${name}`).toEqual([]);
  const overflow = await page.evaluate(() => document.documentElement.scrollWidth - innerWidth);
  expect.soft(overflow, `sideways scrolling on ${name}`).toBeLessThanOrEqual(0);
}

/** The same, and again in dark mode and on a phone. */
export async function inspectEveryWay(page: Page, name: string) {
  const size = page.viewportSize();
  await inspect(page, name);
  await page.emulateMedia({ colorScheme: 'dark' });
  await inspect(page, `${name}-dark`);
  await page.emulateMedia({ colorScheme: 'light' });
  await page.setViewportSize({ width: 375, height: 740 });
  await inspect(page, `${name}-narrow`);
  if (size) await page.setViewportSize(size);
}
