import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { build } from 'esbuild';

const root = import.meta.dirname;
const outdir = join(root, '../../dist/apps/console/public');

const { metafile } = await build({
  absWorkingDir: root,
  entryPoints: ['src/main.tsx', 'src/index.html', 'src/icon.svg'],
  outdir,
  bundle: true,
  minify: true,
  format: 'esm',
  target: ['chrome111', 'firefox117', 'safari16.5'],
  loader: { '.html': 'copy', '.svg': 'copy', '.woff2': 'file' },
  assetNames: '[name]',
  metafile: true,
});

// The bundle is shipped without its packages, so their licences travel beside it.
const packages = Object.keys(metafile.inputs).flatMap(
  (file) => /^.*node_modules\/(?:@[^/]+\/)?[^/]+/.exec(file) ?? [],
);
const licences = [...new Set(packages)].sort().map((folder) => {
  const file = readdirSync(join(root, folder)).find((name) => /^(un)?licen[cs]e/i.test(name));
  const { name, license } = JSON.parse(readFileSync(join(root, folder, 'package.json'), 'utf8'));
  return `${name}\n\n${file ? readFileSync(join(root, folder, file), 'utf8') : license}`;
});
writeFileSync(join(outdir, 'licences.txt'), licences.join('\n\n----\n\n'));
