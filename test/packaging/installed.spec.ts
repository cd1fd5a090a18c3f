import { cpSync } from 'node:fs';
import { join } from 'node:path';
import { freePort } from '../../apps/cli/src/servers/free-port.js';
import { API_KEY } from '../support/keys.js';
import { answersOk, PaybeltProcess } from '../support/paybelt-process.js';
import { makeTempFolder, removeFolder } from '../support/temp-folder.js';
import { until } from '../support/until.js';
import { FIRST_PAYMENTS, postJson, startUp } from '../support/up.js';
import { useServers } from '../support/use-servers.js';
import { brokenLinks } from './links.js';
import { copySource, INSTALL_TIMEOUT_MS, shell, USER_ENV } from './shell.js';

const servers = useServers();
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
const installed = join(project, 'node_modules/paybelt');
cpSync('apps/library/example', project, { recursive: true });

async function install(source: () => Promise<string>) {
  removeFolder(installed);
  await shell(`npm install '${await source()}'`, project);
}

async function expectMainJobAndConsole() {
  const command = join(project, 'node_modules/.bin/paybelt');
  const up = await startUp(project, USER_ENV, (env) => new PaybeltProcess(command, ['up'], env, project));
  try {
    const stored = (await up.database.count('payments')) + FIRST_PAYMENTS.length;
    for (const payment of FIRST_PAYMENTS)
      expect((await postJson(`${up.url}/payments`, payment)).status).toBe(202);
    await until(async () => (await up.database.count('payments')) === stored);
    for (const page of ['console', 'docs']) await expectPageWithAssets(`${up.url}/${page}`);
  } finally {
    await up.stop();
  }
}

describe('installed from its tarball', () => {
  beforeAll(async () => {
    await install(sources['npm pack']);
    // This fails unless the example compiles against the package's declarations.
    await shell('npm run build', project);
  }, INSTALL_TIMEOUT_MS);

  it('runs the main job and serves the console', expectMainJobAndConsole, 200_000);

  it("passes the example's tests", async () => {
    expect(await shell('npm test', project)).toMatch(/pass 4\n. fail 0/);
  }, 200_000);

  it("serves the example's route, and ends it on a signal", async () => {
    const PORT = String(await freePort());
    const env = { ...servers.env, PORT, API_KEYS: API_KEY };
    const shop = new PaybeltProcess(process.execPath, ['dist/main.js'], env, project);
    try {
      const url = `http://127.0.0.1:${PORT}`;
      await shop.untilOrExit(() => answersOk(`${url}/health/ready`), 'the example to be ready');
      const answer = await fetch(`${url}/loyalty/c1`, { headers: { authorization: `Bearer ${API_KEY}` } });
      expect(await answer.json()).toEqual({ stamps: 0 });
      expect(await shop.stop()).toMatchObject({ code: 0 });
    } finally {
      await shop.kill();
    }
  });

  it('can be required from CommonJS', async () => {
    const script =
      "typeof require('paybelt').GatewayModule + ' ' + typeof require('paybelt/testing').startSimulator";
    expect(await shell(`node -p "${script}"`, project)).toBe('function function\n');
  });

  it('has every page, file and heading that its documents link to', () => {
    expect(brokenLinks(installed)).toEqual([]);
  });
});

it(
  'installed from a git URL, it runs the main job and serves the console',
  async () => {
    await install(sources['a git URL']);
    await expectMainJobAndConsole();
  },
  INSTALL_TIMEOUT_MS,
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
