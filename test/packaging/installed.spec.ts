import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { PaybeltProcess } from '../support/paybelt-process.js';
import { makeTempFolder, removeFolder } from '../support/temp-folder.js';
import { until } from '../support/until.js';
import { FIRST_PAYMENTS, postJson, startUp } from '../support/up.js';
import { copySource, shell, USER_ENV } from './shell.js';

const folder = makeTempFolder('installed');
afterAll(() => removeFolder(folder));

const sources = {
  async 'npm pack'() {
    // The build is there already, and other tests are running it.
    const tarball = await shell(
      `npm pack --silent --ignore-scripts --pack-destination '${folder}'`,
      process.cwd(),
    );
    return join(folder, tarball.trim().split('\n').at(-1)!);
  },
  async 'a git URL'() {
    const repository = join(folder, 'repository');
    copySource(process.cwd(), repository);
    await shell(
      'git init -q; git add -A; git -c user.name=test -c user.email=test@example.com -c commit.gpgsign=false commit -qm all',
      repository,
    );
    return `git+file://${repository}`;
  },
};

// One project serves both, so the second install fetches no dependency again, and is also an upgrade.
const project = join(folder, 'project');
mkdirSync(project);
writeFileSync(join(project, 'package.json'), '{"private": true}');
let stored = 0;

it.each(Object.entries(sources))(
  'installed from %s, it runs the main job and serves the console',
  async (_, source) => {
    removeFolder(join(project, 'node_modules/paybelt'));
    await shell(`npm install '${await source()}'`, project);

    const command = join(project, 'node_modules/.bin/paybelt');
    const up = await startUp(project, USER_ENV, (env) => new PaybeltProcess(command, ['up'], env, project));
    try {
      for (const payment of FIRST_PAYMENTS)
        expect((await postJson(`${up.url}/payments`, payment)).status).toBe(202);
      stored += FIRST_PAYMENTS.length;
      await until(async () => (await up.database.count('payments')) === stored);
      for (const page of ['console', 'docs']) await expectPageWithAssets(`${up.url}/${page}`);
    } finally {
      await up.stop();
    }
  },
  400_000,
);

async function expectPageWithAssets(url: string) {
  const page = await fetch(url);
  const assets = [...(await page.text()).matchAll(/(?:src|href)=["']([^"']+\.(?:js|css))["']/g)];
  expect(assets.length).toBeGreaterThan(0);
  for (const [, path] of assets) {
    const asset = await fetch(new URL(path, page.url));
    expect([path, asset.status, asset.headers.get('content-type')]).toEqual([
      path,
      200,
      expect.stringMatching(/script|css/),
    ]);
    await asset.arrayBuffer();
  }
}
