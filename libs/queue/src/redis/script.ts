import { createHash } from 'node:crypto';

export interface Script {
  source: string;
  sha: string;
}

/** Only intake may be refused at `maxmemory`; whatever drains or repairs a queue carries `allow-oom`. */
export type ScriptFlag = 'allow-oom' | 'no-writes' | 'allow-cross-slot-keys';

export function script(flags: ScriptFlag[], lua: string): Script {
  const source = `#!lua flags=${flags.join(',')}\n${lua}`;
  return { source, sha: createHash('sha1').update(source).digest('hex') };
}
