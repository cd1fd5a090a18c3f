import { CopyOverwriter, KeptCommits } from '#payments';
import { RedisQueueClient } from '#queue';
import { newCommitId } from '../../../libs/payments/src/storage/commits/commit-link.entity.js';
import { useRedis } from '../../support/use-servers.js';

const START = Date.UTC(2027, 0);
const HOUR_MS = 3_600_000;
const servers = useRedis({}, true);
let queue: RedisQueueClient;
let kept: KeptCommits;

beforeEach(() => {
  queue = new RedisQueueClient({ url: servers.redis.url });
  kept = Object.assign(new KeptCommits(queue), { signingKey: 'key' });
});
afterEach(() => queue.close());

async function saveAt(second: number, sql: string, { isWebhooks = false } = {}) {
  const id = newCommitId(START + 1000 * second, isWebhooks);
  await kept.age(START + 1000 * second, HOUR_MS, HOUR_MS);
  await kept.save(id, sql);
  return id;
}
const sqlOf = (ids: string[]) => Promise.all(ids.map(async (id) => (await kept.copy(id))?.sql));

it('drops the oldest copy when the budget is full, also to make room for a webhook', async () => {
  await kept.setBudget({ bytes: 32_000, webhookBytes: 32_000 });
  const ids: string[] = [];
  const isKept = async () => (await sqlOf(ids)).map(Boolean);
  const save = async (isWebhooks: boolean) =>
    ids.push(await saveAt(ids.length, 'x'.repeat(10_000), { isWebhooks }));
  for (const isWebhooks of [false, false, false, true]) await save(isWebhooks);
  expect(await isKept()).toEqual([false, true, true, true]);
  for (let count = 0; count < 3; count++) await save(false);
  expect(await isKept()).toEqual([false, false, false, false, true, true, true]);
});

it("searches only the copies that a payment's scope leaves, and all without one", async () => {
  const insert = (name: string) => `INSERT INTO payers (id,name) VALUES (77,'${name}')`;
  const edits = [{ table: 'payers', key: { id: '77' }, values: { name: "''" } }];
  const saveLinked = async (second: number, first_row: string | null) => {
    const id = await saveAt(second, insert('Ann'));
    await kept.confirm(0, [
      { id, first_row, position: String(1000 * (START + 1000 * second) + 1), previous: '0' },
    ]);
    return id;
  };
  const old = await saveLinked(0, null);
  // The age is counted only from a time at which there was a copy.
  await kept.age(START, HOUR_MS, HOUR_MS);
  const [earlierRows, ownRows, laterRows] = [
    await saveLinked(100, '1'),
    await saveLinked(101, '70'),
    await saveLinked(102, '78'),
  ];
  const searched = [ownRows, await saveAt(103, insert('Ann'))];
  for (let second = 104; second < 220; second++) searched.push(await saveLinked(second, null));
  const skipped = [old, earlierRows, laterRows, await saveAt(220, insert('Ann'), { isWebhooks: true })];

  const copies = new CopyOverwriter(kept);
  await copies.overwrite(['77'], edits, { row: '77', withinMs: 120_000 });
  expect(await sqlOf(searched)).toEqual(searched.map(() => insert('')));
  expect(await sqlOf(skipped)).toEqual(skipped.map(() => insert('Ann')));
  await copies.overwrite(['77'], edits);
  expect(await sqlOf(skipped)).toEqual(skipped.map(() => insert('')));
});
