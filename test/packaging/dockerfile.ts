import { mkdirSync, readFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { copySource, shell } from './shell.js';

export interface Image {
  workdir: string;
  env: Record<string, string>;
  entrypoint: string[];
  user?: string;
}

/**
 * Takes the Dockerfile's steps with this machine's Node, each stage in a folder of its own. It knows only the
 * instructions that the file uses, and throws on any other.
 */
export async function replayDockerfile(folder: string): Promise<Image> {
  const rootOf = (stage: string) => join(folder, stage);
  const lines = readFileSync('Dockerfile', 'utf8')
    .split('\n')
    .filter((line) => /^\w/.test(line));
  let image!: Image;
  let root!: string;
  for (const line of lines) {
    const [instruction, ...words] = line.split(' ');
    switch (instruction) {
      case 'FROM':
        root = rootOf(words[2] ?? 'final');
        image = { workdir: root, env: {}, entrypoint: [] };
        break;
      case 'WORKDIR':
        image.workdir = join(root, words[0]);
        mkdirSync(image.workdir, { recursive: true });
        break;
      case 'COPY': {
        const stage = words[0].startsWith('--from=') && words.shift()!.slice('--from='.length);
        const target = words.pop()!;
        for (const source of words) {
          const to = join(image.workdir, target, target.endsWith('/') ? basename(source) : '');
          // Hard links, since node_modules has thousands of files.
          if (stage) await shell(`cp -RPl '${join(rootOf(stage), source)}' '${to}'`, folder);
          else copySource(source, to);
        }
        break;
      }
      case 'RUN':
        await shell(words.join(' '), image.workdir, image.env);
        break;
      case 'ENV':
        Object.assign(image.env, Object.fromEntries(words.map((pair) => pair.split('='))));
        break;
      case 'USER':
        image.user = words[0];
        break;
      case 'ENTRYPOINT':
        image.entrypoint = JSON.parse(words.join(' '));
        break;
      case 'ARG':
      case 'EXPOSE':
      case 'CMD':
        break;
      default:
        throw new Error(`Cannot replay: ${line}`);
    }
  }
  return image;
}
