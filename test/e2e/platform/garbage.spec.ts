import { resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { PaybeltProcess } from '../../support/paybelt-process.js';

const GARBAGE = pathToFileURL(resolve('dist/libs/platform/src/garbage.js'));
const RUN_UNTIL_SIGNAL = pathToFileURL(resolve('dist/libs/platform/src/run-until-signal.js'));

// One round may be freed by a collection of V8's own, so it takes several to prove anything.
const SPEND_BUFFERS = `
  import { setTimeout as sleep } from 'node:timers/promises';
  import { collectAllGarbage, limitGarbage } from '${GARBAGE}';
  const heldMb = () => process.memoryUsage().arrayBuffers / 2 ** 20;
  limitGarbage();
  for (let round = 0; round < 3; round++) {
    globalThis.buffers = Array.from({ length: 20 }, () => Buffer.alloc(2 ** 20));
    collectAllGarbage();
    globalThis.buffers = undefined;
    while (heldMb() > 12) await sleep(10);
  }
  console.log('All freed');
`;

it('frees buffers that have grown old long before V8 would, with flags that V8 knows', async () => {
  // The memory reducer would free them too, in a process that has been idle for some seconds.
  const args = ['--no-memory-reducer', '--input-type=module', '--eval', SPEND_BUFFERS];
  const spender = new PaybeltProcess(process.execPath, args, {});
  try {
    await spender.untilOutput(/All freed/);
    await spender.exited;
    expect(spender.output).toBe('All freed\n');
  } finally {
    await spender.kill();
  }
});

// The tag of V8's cached code changes with each of its flags.
const WATCH_FLAGS = `
  import { cachedDataVersionTag } from 'node:v8';
  import { runUntilSignal } from '${RUN_UNTIL_SIGNAL}';
  const tags = { first: cachedDataVersionTag() };
  setInterval(() => {}, 1000);
  await runUntilSignal(() => {
    tags.loading = cachedDataVersionTag();
    return async () => {
      tags.starting = cachedDataVersionTag();
      console.log('Started');
      return { close: async () => console.log(JSON.stringify({ ...tags, last: cachedDataVersionTag() })) };
    };
  });
`;

it("sets all of V8's flags after an app's code is loaded, and before the app starts", async () => {
  const app = new PaybeltProcess(process.execPath, ['--input-type=module', '--eval', WATCH_FLAGS], {});
  try {
    await app.untilOutput(/Started/);
    await app.stop();
    const { first, loading, starting, last } = JSON.parse(/\{"first".*\}/.exec(app.stdout)![0]);
    expect(loading).toBe(first);
    expect(starting).not.toBe(first);
    expect(last).toBe(starting);
  } finally {
    await app.kill();
  }
});
