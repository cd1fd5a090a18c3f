import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';

const withoutCode = (file: string) => readFileSync(file, 'utf8').replace(/^```.*?^```/gms, '');

/** The anchors that GitHub and npm give a page's headings. */
function anchorsOf(file: string) {
  return [...withoutCode(file).matchAll(/^#+ (.*)/gm)].map(([, title]) =>
    title
      .toLowerCase()
      .replace(/[^\w -]/g, '')
      .replaceAll(' ', '-'),
  );
}

/** The links of a package's Markdown pages that lead out of it, to no file, or to no heading. */
export function brokenLinks(root: string): string[] {
  const pages = readdirSync(root, { recursive: true, encoding: 'utf8' }).filter((file) =>
    /^(?!.*node_modules).*\.md$/.test(file),
  );
  const links = pages.flatMap((page) =>
    [...withoutCode(join(root, page)).matchAll(/]\((?!https?:)([^)#]*)#?([^)]*)\)/g)].map(
      ([link, path, anchor]) => ({
        name: `${page}: ${link.slice(2, -1)}`,
        file: join(root, path ? join(dirname(page), path) : page),
        anchor,
      }),
    ),
  );
  if (links.length === 0) throw new Error(`${root} has no links to check`);
  return links
    .filter(
      ({ file, anchor }) =>
        !file.startsWith(root) || !existsSync(file) || (anchor && !anchorsOf(file).includes(anchor)),
    )
    .map(({ name }) => name);
}
