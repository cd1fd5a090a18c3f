import type { Environment } from '#platform';
import { RedisQueueClient } from '#queue';
import {
  type PayPalSimulator,
  startPayPalSimulator,
} from '../../../apps/cli/src/simulator/paypal-simulator.js';
import { type Simulator, startSimulator } from '../../../apps/cli/src/simulator/simulator.js';
import { useApps } from '../../support/apps.js';
import { acceptPayment, aCharge, WRONG_TOTALS } from '../../support/payments.js';
import { until } from '../../support/until.js';
import { useServers } from '../../support/use-servers.js';
import { lifeThrough } from '../operations/life.js';

export const SECRET = 'whsec_c2VjcmV0IG9mIHRoZSB0ZXN0cw==';
export const RETURN_URL = 'https://shop.example/back';

/**
 * For tests whose scripts lose a request. A call that was meant to succeed may run out of time too on a busy machine,
 * so they assert how a payment ends, and not by which calls.
 */
export const SHORT_TIMEOUT = { PROVIDER_TIMEOUT_MS: '1000' };

/** Nothing is checked unasked, so that whatever happens shows the work of a webhook or a request. */
export const NO_CHECKS = { STATUS_CHECK_DELAY_MS: '600000' };

interface Options {
  /** For tests that move the clock or change a simulator for good. */
  each?: boolean;
  events?: false | { thin?: boolean; context?: string };
  env?: Environment;
  log?: (line: string) => void;
}

/** Both simulators, a gateway and a processor, for one file or describe block. */
export function useSimulated({ each, events = {}, env, log }: Options = {}) {
  const [before, after] = each ? [beforeEach, afterEach] : [beforeAll, afterAll];
  const at = {} as { stripe: Simulator; paypal: PayPalSimulator };
  before(async () => {
    [at.stripe, at.paypal] = await Promise.all([
      startSimulator({ laterMs: 300 }),
      startPayPalSimulator({ laterMs: 300 }),
    ]);
  });
  const servers = useServers({ each });
  afterEach(async () => expect(await servers.database.query(WRONG_TOTALS)).toEqual([]));
  const apps = useApps(servers, {
    env: () => ({
      ...at.stripe.env,
      ...at.paypal.env,
      STATUS_CHECK_DELAY_MS: '100',
      WEBHOOK_SOURCE_STRIPE: `stripe:${SECRET}`,
      WEBHOOK_SOURCE_PAYPAL: `standard:${SECRET}`,
      ...env,
    }),
    gateway: { log },
    processor: { log },
  });
  before(() => {
    if (!events) return;
    at.stripe.sendEventsTo({ url: `${apps.gateway.url}/webhooks/stripe`, secret: SECRET, ...events });
    at.paypal.sendEventsTo({ url: `${apps.gateway.url}/webhooks/paypal`, secret: SECRET });
  });
  after(() => Promise.all([at.stripe.close(), at.paypal.close()]));

  const life = lifeThrough(() => apps.gateway);
  return {
    ...life,
    at,
    apps,
    servers,
    inspector: () => apps.gateway.get(RedisQueueClient).inspector,
    untilPayment: (id: string, fields: object) =>
      until(async () => (expect(await life.get(`/payments/${id}`)).toMatchObject(fields), true)),
    /** Resolves to the payment once it waits for its payer. */
    async checkOut(fields: Record<string, unknown> = {}) {
      const checkout = { payment_method: undefined, checkout: 'hosted', return_url: RETURN_URL, ...fields };
      return life.reaches(await acceptPayment(apps.gateway, aCharge('', checkout)), 'requires_action');
    },
  };
}

/** Opens a payment's page as its payer's browser would. */
export function visit(payment: Record<string, any>, query = '') {
  return fetch(payment.next_action.redirect_url + query, { redirect: 'manual' });
}
