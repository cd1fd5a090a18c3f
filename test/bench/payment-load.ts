import { randomInt } from 'node:crypto';
import type { TestDatabase } from '../support/database.js';
import { API_KEY } from '../support/keys.js';
import { until } from '../support/until.js';
import { type Load, type LoadResult, wrk } from './wrk.js';

export interface PaymentLoad extends Pick<Load, 'connections' | 'seconds' | 'rate' | 'limit'> {
  /** Payments in one request to /payments/batch. Without it, each goes to /payments. */
  batch?: number;
  names?: string[];
  /** Every second request repeats one of the last thousand. */
  replays?: boolean;
}

const USUAL_NAMES = ['JOHN', 'Mary-Ann', 'José', 'Oluwaseun', 'Nguyễn', 'SMITH', 'Müller', "O'Brien", 'Kim'];

// Payment n has the reference n and n cents, so the table shows exactly which ones arrived. Keys are random, as
// clients' UUIDs are. The text is put together by hand, since wrk shares its cores with what it measures.
const script = ({ batch, names = USUAL_NAMES, replays }: PaymentLoad) => `
math.randomseed(${randomInt(2 ** 31)})
local names = { ${names.map((name) => `"${name}"`).join()} }
local modes = { 'CASH', 'CHEQUE', 'PAYPAL', 'CARD' }
local n, random = 0, math.random

local function payment()
  n = n + 1
  return string.format('{"first_name":"%s","last_name":"%s","payment_mode":"%s","payment_ref_no":"%d","amount":%d.%02d}',
    names[random(#names)], names[random(#names)], modes[random(#modes)], n, math.floor(n / 100), n % 100)
end

local function batch(size)
  local payments = {}
  for i = 1, size do payments[i] = payment() end
  return '{"payments":[' .. table.concat(payments, ',') .. ']}'
end

local function fresh()
  local body = ${batch ? `batch(${batch})` : 'payment()'}
  return string.format('POST /payments${batch ? '/batch' : ''} HTTP/1.1\\r\\nHost: %s:%s\\r\\nAuthorization: Bearer ${API_KEY}\\r\\n' ..
    'Idempotency-Key: %08x-%04x-4%03x-a%03x-%012x\\r\\nContent-Type: application/json\\r\\nContent-Length: %d\\r\\n\\r\\n%s',
    wrk.host, wrk.port, random(0x7fffffff), random(0xffff), random(0xfff), random(0xfff), n, #body, body)
end

local sent, count = {}, 0
local function fresh_or_repeated()
  count = count + 1
  if count % 2 == 0 then return sent[random(#sent)] end
  local place = (count - 1) / 2 % 1000 + 1
  sent[place] = fresh()
  return sent[place]
end

request = ${replays ? 'fresh_or_repeated' : 'fresh'}`;

/** Sends payments, and fails unless every one is accepted. */
export async function sendPayments(
  url: string,
  load: PaymentLoad,
): Promise<LoadResult & { payments: number }> {
  const result = await wrk({ ...load, url, script: script(load) });
  if (result.non2xx || result.socketErrors)
    throw new Error(`Not all were accepted: ${JSON.stringify(result)}`);
  return { ...result, payments: Math.ceil(result.requests / (load.replays ? 2 : 1)) * (load.batch ?? 1) };
}

/** Waits for the rows of one sendPayments() behind row `after`, and gives the time at which the last was seen. */
export async function untilStored(database: TestDatabase, payments: number, after = 0): Promise<number> {
  const patience = { timeout: 300_000, what: `${payments} rows` };
  // Counting is slow enough to disturb the run, so it starts only when the highest row number allows the total.
  await until(async () => {
    const [{ highest }] = await database.query('SELECT MAX(payment_id) AS highest FROM payments');
    return Number(highest) >= after + payments;
  }, patience);
  return until(async () => {
    const askedAt = Date.now();
    return (await database.count('payments', `payment_id > ${after}`)) >= payments && askedAt;
  }, patience);
}

/** Throws unless the table holds the payments 1 to `payments`, once each and with the right amounts. */
export async function checkStoredOnce(database: TestDatabase, payments: number, after = 0): Promise<void> {
  const [{ total, intact }] = await database.query(
    `SELECT COUNT(*) AS total,
       COUNT(DISTINCT IF(amount * 100 = payment_ref_no AND amount * 100 BETWEEN 1 AND ?, amount, NULL)) AS intact
     FROM payments WHERE payment_id > ?`,
    [payments, after],
  );
  const [lost, extra] = [payments - Number(intact), Number(total) - Number(intact)];
  if (lost || extra)
    throw new Error(`Of ${payments} payments, ${lost} are lost and ${extra} doubled or altered.`);
}
