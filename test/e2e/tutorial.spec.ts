import { copyFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { freePort } from '../../apps/cli/src/servers/free-port.js';
import { example } from '../support/examples.js';
import { PaybeltProcess } from '../support/paybelt-process.js';
import { makeTempFolder, removeFolder } from '../support/temp-folder.js';
import { startUp, type Up } from '../support/up.js';

// The tests take the tutorial's steps in a folder that looks like a clone. Only the ports differ.
const folder = makeTempFolder('tutorial');
const running: PaybeltProcess[] = [];
let up: Up;
let receiverPort: number;
let receiver: PaybeltProcess;
let paymentId = '';

const fromTutorial = (text: string) =>
  example('docs/tutorial.md', text)
    .replaceAll('localhost:8080', new URL(up.url).host)
    .replace(/\b4000\b/g, String(receiverPort));

function start(command: string) {
  running.push(new PaybeltProcess('sh', ['-ec', command], { PAYMENT: paymentId }, folder));
  return running.at(-1)!;
}

async function run(command: string) {
  const shell = start(command);
  expect([(await shell.exited).code, shell.output]).toEqual([0, expect.any(String)]);
  return shell.stdout.trim();
}

beforeAll(async () => {
  copyFileSync('package.json', join(folder, 'package.json'));
  for (const name of ['dist', 'node_modules']) symlinkSync(resolve(name), join(folder, name));
  const [, name, value] = /^(\w+)=(\S+) npm start/.exec(example('docs/tutorial.md', 'npm start'))!;
  up = await startUp(folder, { [name]: value, PROVIDER_TIMEOUT_MS: '1000', STATUS_CHECK_DELAY_MS: '100' });
  receiverPort = await freePort();
  for (const file of ['checkout.mjs', 'receiver.mjs', 'shipping.ts']) {
    writeFileSync(join(folder, file), fromTutorial(`// ${file}`));
  }
  receiver = start('exec node receiver.mjs');
  await receiver.untilOutput(/Waiting for webhooks/);
}, 180_000);

afterAll(async () => {
  await Promise.all(running.map((each) => each.kill()));
  await up?.stop();
  removeFolder(folder);
});

it('takes a payment once, and learns a decline and a lost answer', async () => {
  const lines = (await run(fromTutorial('node checkout.mjs 1001'))).split('\n');
  expect(lines.map((line) => line.split(' ')[0])).toEqual(['succeeded', 'succeeded', 'failed', 'succeeded']);
  expect(lines[1]).toBe(lines[0]);
  expect(await up.database.count('payments', `payment_ref_no IN ('1001', '1002', '1003')`)).toBe(3);
});

it('sends a payer to a checkout, and takes no second payment for the order', async () => {
  const command = fromTutorial('"hosted"');
  const { id, next_action } = JSON.parse(await run(command));
  await fetch(`${next_action.redirect_url}?pay&silent`, { redirect: 'manual' });
  const refreshed = await fetch(`${up.url}/payments/${id}/refresh`, {
    method: 'POST',
    headers: { prefer: 'wait=10' },
  });
  expect(await refreshed.json()).toMatchObject({ status: 'succeeded' });
  expect(JSON.parse(await run(command.replace('2001-a', '2001-b'))).status_reason).toBe('order_already_paid');
});

it('gets a verified webhook, and refuses a forged one', async () => {
  await run('node checkout.mjs 1004');
  await receiver.untilOutput(/payment.succeeded 78.4000 USD/);
  expect((await fetch(`http://127.0.0.1:${receiverPort}`, { method: 'POST', body: '{}' })).status).toBe(401);
});

it('refunds once', async () => {
  [, paymentId] = (await run('node checkout.mjs 1004')).split(' ');
  const refund = async () => JSON.parse(await run(fromTutorial('/refunds')));
  const first = await refund();
  expect(first).toMatchObject({ status: 'succeeded', amount: '20.0000' });
  expect((await refund()).id).toBe(first.id);
  await receiver.untilOutput(/refund.succeeded 20.0000 USD/);
  const payment = await (await fetch(`${up.url}/payments/${paymentId}`)).json();
  expect(payment).toMatchObject({ status: 'succeeded', amount_refunded: '20.0000' });
});

it("runs a listener of one's own, which misses nothing while it is down", async () => {
  const startShipping = () => start('exec node_modules/.bin/jiti shipping.ts');
  const shipping = startShipping();
  await shipping.untilOutput(/Waiting for payments/);
  await run('node checkout.mjs 1005');
  await shipping.untilOutput(/Shipping order 1005/);
  await shipping.stop();
  await run('node checkout.mjs 1006');
  await startShipping().untilOutput(/Shipping order 1006/);
});
