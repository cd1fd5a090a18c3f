import assert from 'node:assert/strict';
import { EventEmitter, once } from 'node:events';
import { after, test } from 'node:test';
import type { AsyncMicroserviceOptions } from '@nestjs/microservices';
import { FastifyAdapter, type NestFastifyApplication } from '@nestjs/platform-fastify';
import { Test } from '@nestjs/testing';
import { migrate, PROCESSOR_TRANSPORT } from 'paybelt';
import { signTestWebhook, startTestServers } from 'paybelt/testing';
import { GiftCards } from './gift-card.provider.js';
import { loyaltySchema } from './loyalty.entity.js';
import { Mailer } from './receipts.listener.js';
import { ShopGateway, ShopProcessor } from './shop.modules.js';
import { tillScheme } from './till.scheme.js';

const KEY = 'a-key-that-only-tests-use';
const authorization = `Bearer ${KEY}`;

const servers = await startTestServers();
Object.assign(process.env, servers.settings, {
  PAYBELT_CLIENT_SHOP: `app:${KEY}`,
  WEBHOOK_SOURCE_STORE: 'till:secret',
});
await migrate({ schemas: [loyaltySchema] });

const outbox = new EventEmitter();
const processorModule = await Test.createTestingModule({ imports: [ShopProcessor] })
  .overrideProvider(Mailer)
  .useValue({ send: (text: string) => outbox.emit('mail', text) })
  .compile();
const processor = processorModule.createNestMicroservice<AsyncMicroserviceOptions>(PROCESSOR_TRANSPORT);
await processor.listen();

const gatewayModule = await Test.createTestingModule({ imports: [ShopGateway] }).compile();
const gateway = await gatewayModule
  .createNestApplication<NestFastifyApplication>(new FastifyAdapter())
  .init();

after(async () => {
  await gateway.close();
  await processor.close();
  await servers.stop();
});

test('a gift card pays once, and earns one stamp and a receipt', async () => {
  const mail = once(outbox, 'mail');
  const body = {
    first_name: 'Ann',
    last_name: 'Lee',
    payment_mode: 'GIFT',
    payment_ref_no: '1001',
    amount: '12.50',
    currency: 'EUR',
    provider: 'gift_card',
    payment_method: 'card_1',
    metadata: { customer: 'c42' },
  };
  const headers = { authorization, 'idempotency-key': 'order-1001' };
  for (let sent = 0; sent < 2; sent++) {
    assert.equal((await gateway.inject({ method: 'POST', url: '/payments', headers, body })).statusCode, 202);
  }
  assert.deepEqual(await mail, ['Thank you for paying 12.5000 EUR']);
  assert.equal(processorModule.get(GiftCards).balances.get('card_1'), 3750n);
  assert.deepEqual((await gateway.inject({ url: '/loyalty/c42', headers })).json(), { stamps: 1 });
});

test('the loyalty route needs a key', async () => {
  assert.equal((await gateway.inject({ url: '/loyalty/c42' })).statusCode, 401);
});

test("the till's webhooks are verified", async () => {
  const statusWith = async (secret: string): Promise<number> => {
    const { headers, body } = signTestWebhook({ scheme: tillScheme, secret });
    return (await gateway.inject({ method: 'POST', url: '/webhooks/store', headers, body })).statusCode;
  };
  assert.deepEqual([await statusWith('secret'), await statusWith('a guess')], [200, 401]);
});
