import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { defineConfig } from '@playwright/test';

const chromium = (process.env.PATH ?? '')
  .split(delimiter)
  .map((folder) => join(folder, 'chromium'))
  .find((path) => existsSync(path));

// Whoever sets this has cut that service off from the portal.
const outage = process.env.TENURE_PORTAL_OUTAGE;

export default defineConfig({
  testDir: 'e2e',
  ...(outage ? { grep: new RegExp(`@${outage}-down`) } : { grepInvert: /@\w+-down/ }),
  forbidOnly: !!process.env.CI,
  reporter: 'list',
  // These run beside the Rust tests, on a machine that those keep busy.
  workers: 1,
  retries: 0,
  timeout: 600_000,
  expect: { timeout: 120_000 },
  use: {
    actionTimeout: 120_000,
    navigationTimeout: 120_000,
    launchOptions: {
      executablePath: chromium,
      args: [
        '--disable-background-networking',
        '--disable-component-update',
        '--disable-gpu',
        '--disable-sync',
        '--disable-quic',
      ],
    },
  },
});
