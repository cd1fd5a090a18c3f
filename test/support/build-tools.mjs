// Compiles the benchmarks, the fault runs and their support to dist/test, beside the build that they run.
import { transformFile } from '@swc/core';
import { mkdir, readdir, rm, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { jsc } from './swc-options.mjs';

await rm('dist/test', { recursive: true, force: true });
for (const file of await readdir('test', { recursive: true })) {
  if (!file.endsWith('.ts') || file.endsWith('.spec.ts')) continue;
  const { code } = await transformFile(join('test', file), { jsc, module: { type: 'es6' } });
  const target = join('dist/test', file.replace(/\.ts$/, '.js'));
  await mkdir(dirname(target), { recursive: true });
  await writeFile(target, code);
}
