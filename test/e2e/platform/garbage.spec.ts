import { resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { PaybeltProcess } from '../../support/paybelt-process.js';

const GARBAGE = pathToFileURL(resolve('dist/libs/platform/src/garbage.js'));

// The first round may be freed by the one collection that follows the start, so it takes several to prove anything.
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
