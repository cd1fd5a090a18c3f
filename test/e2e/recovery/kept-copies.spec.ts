import { KeptCommits } from '#payments';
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

it('overwrites a row in the copies of the time that it is given, and otherwise in all', async () => {
  const insert = (name: string) => `INSERT INTO payers (id,name) VALUES (77,'${name}')`;
  const edits = [{ table: 'payers', key: { id: '77' }, values: { name: "''" } }];
  const ids = [await saveAt(0, insert('Ann'))];
  // The age is counted only from a time at which there was a copy.
  await kept.age(START, HOUR_MS, HOUR_MS);
  for (let second = 1; second <= 120; second++)
    ids.push(await saveAt(100 + second, insert('Ann'), { isWebhooks: second % 2 === 0 }));

  await kept.overwrite(['77'], edits, 120_000);
  expect(await sqlOf(ids)).toEqual([insert('Ann'), ...Array(120).fill(insert(''))]);
  await kept.overwrite(['77'], edits);
  expect(await sqlOf([ids[0]])).toEqual([insert('')]);
});
