import { type Browser, type BrowserContextOptions, chromium, type Page } from 'playwright-core';
import { requireBinary } from '../../apps/cli/src/servers/binaries.js';
import { ADMIN_KEY } from './keys.js';

export function launchChromium(): Promise<Browser> {
  return chromium.launch({ executablePath: requireBinary('chromium', 'chromium-browser', 'google-chrome') });
}

/** A tab of its own, with nothing cached, that has been given the admin key. */
export async function signedInTab(browser: Browser, options?: BrowserContextOptions): Promise<Page> {
  const page = await browser.newPage(options);
  await page.addInitScript(`sessionStorage.setItem('paybelt-admin-key', '${ADMIN_KEY}')`);
  return page;
}
