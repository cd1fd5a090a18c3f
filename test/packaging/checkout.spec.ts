import { readdirSync, readFileSync } from 'node:fs';
import { isBuiltin } from 'node:module';
import { example } from '../support/examples.js';

const read = (file: string) => readFileSync(file, 'utf8');

/** The packages that the sources under `folders` import. */
function importedIn(...folders: string[]) {
  const files = folders.flatMap((folder) =>
    readdirSync(folder, { recursive: true, encoding: 'utf8' })
      .filter((name) => /(?<!\.spec|\.d)\.ts$/.test(name))
      .map((name) => `${folder}/${name}`),
  );
  const imports = /(?:from |import |import\()'((?:@[\w-]+\/)?\w[\w.:-]*)[^']*'/g;
  const names = files.flatMap((file) => [...read(file).matchAll(imports)].map(([, name]) => name));
  return [...new Set(names)].filter((name) => !isBuiltin(name)).sort();
}

it('depends in production on what the apps import, and on nothing more', () => {
  // Only the transport's adapter for Bull Board imports it, and the apps do not load that.
  const optionalPeer = '@bull-board/api';
  const loadedByNest = ['@fastify/static', 'reflect-metadata'];
  const imported = importedIn(
    ...['apps', 'libs'].flatMap((top) =>
      readdirSync(top)
        .filter((name) => name !== 'console')
        .map((name) => `${top}/${name}/src`),
    ),
  );
  const { dependencies } = JSON.parse(read('package.json'));
  expect(Object.keys(dependencies)).toEqual(
    [...new Set([...imported, ...loadedByNest])].filter((name) => name !== optionalPeer).sort(),
  );
});

it('declares what the transport imports, at the versions that are tested', () => {
  const { dependencies, peerDependencies } = JSON.parse(read('libs/queue/package.json'));
  expect(Object.keys({ ...dependencies, ...peerDependencies }).sort()).toEqual(importedIn('libs/queue/src'));
  expect(JSON.parse(read('package.json')).dependencies).toMatchObject(dependencies);
});

it('locks versions, and leaves the choice of a registry to the machine', () => {
  const { packages } = JSON.parse(read('package-lock.json'));
  expect(Object.keys(packages).filter((path) => packages[path].resolved)).toEqual([]);
});

it('shows a test in the manual as it is run', () => {
  expect(example('docs/testing.md', 'useApps')).toBe(read('test/e2e/own-listener.spec.ts'));
});

it('shows the example in the manual as it is written', () => {
  const folder = 'apps/library/example/src';
  const source = readdirSync(folder)
    .map((file) => read(`${folder}/${file}`))
    .join('');
  const blocks = [...read('docs/library.md').matchAll(/^```ts\n(.*?)^```/gms)].map(([, code]) => code);
  expect(blocks.length).toBeGreaterThan(3);
  expect(blocks.filter((code) => !source.includes(code))).toEqual([]);
});
