import { PaymentAdapter, type PaymentProvider } from '#payments';
import { loadProviders } from '#providers';
import { type Environment, Settings, settle } from '#platform';
import {
  type Simulator,
  type SimulatorOptions,
  startSimulator,
} from '../../../apps/cli/src/simulator/simulator.js';
import { bootGateway, bootProcessor, migrateDatabase } from '../../support/apps.js';
import { aCharge, postPayment } from '../../support/payments.js';
import { until } from '../../support/until.js';
import { useServers } from '../../support/use-servers.js';
import { lifeThrough } from '../operations/life.js';
import { RETURN_URL, SECRET } from './simulated.js';

describe('the settings', () => {
  const load = (env: Environment) => loadProviders(new Settings(env));

  it('give each name its kind and its mode', async () => {
    const { all } = await load({
      STRIPE_SECRET_KEY: 'sk_test_1',
      PAYBELT_PROVIDER_EU: ' Stripe: rk_live_2 ',
      PAYBELT_PROVIDER_WALLET: 'paypal:id:secret',
      PROVIDER_URL_WALLET: 'Live',
      PAYBELT_PROVIDER_WALLET_2: 'paypal:id:secret',
      PROVIDER_URL_WALLET_2: 'sandbox',
    });
    expect(all.map(({ name, livemode }) => `${name} ${livemode}`)).toEqual([
      'stripe false',
      'eu true',
      'wallet true',
      'wallet_2 false',
    ]);
  });

  it.each([
    [{ PAYBELT_PROVIDER_EU: 'sk_test_hunter2' }, /^PAYBELT_PROVIDER_EU: must start with stripe: or paypal:$/],
    [
      { PAYBELT_PROVIDER_EU: 'stripe:pk_test_hunter2' },
      /^PAYBELT_PROVIDER_EU: must be a secret key, not a publishable one$/,
    ],
    [{ PAYBELT_PROVIDER_EU: 'paypal:hunter2' }, /^PAYBELT_PROVIDER_EU: must be paypal:CLIENT_ID:SECRET$/],
    [{ PAYBELT_PROVIDER_EU: 'paypal:id:hunter2' }, /^PROVIDER_URL_EU: must be sandbox, live or a URL$/],
    [{ PAYBELT_PROVIDER_2: 'stripe:sk_test_hunter2' }, /needs a name/],
    [
      { STRIPE_SECRET_KEY: 'sk_test_1', PROVIDER_URL_STRIPE: 'http://127.0.0.1:1' },
      /PAYBELT_PROVIDER_STRIPE is not set/,
    ],
    [{ STRIPE_SECRET_KEY: 'sk_test_1', PAYBELT_PROVIDER_STRIPE: 'stripe:sk_test_2' }, /a second time/],
  ])('refuse %j', (env, problem) => expect(load(env)).rejects.toThrow(problem));
});

describe('a name', () => {
  const servers = useServers({ each: true });
  const running: { close(): Promise<void> }[] = [];
  const keep = async <App extends (typeof running)[0]>(starting: Promise<App>) => {
    const app = await starting;
    running.unshift(app);
    return app;
  };
  const stripe = (options?: SimulatorOptions) => keep(startSimulator(options));
  const envOf = (simulator: Simulator) => ({
    ...servers.env,
    ...simulator.env,
    STATUS_CHECK_DELAY_MS: '100',
  });
  /** A processor does not put off its start for long, so it may store the account afterwards. */
  const useAccount = async () => {
    const processor = await bootProcessor(envOf(await stripe()));
    await until(() => servers.database.count('provider_accounts', 'account IS NOT NULL')).finally(
      processor.close,
    );
  };
  beforeEach(() => migrateDatabase(servers.env));
  afterEach(async () => {
    for (const app of running.splice(0)) await app.close();
  });

  it('takes a new key of its account, and refuses to start with that of another account or mode', async () => {
    for (const _ of [1, 2]) await useAccount();
    const [other, live] = await Promise.all([
      stripe({ accountId: 'acct_other' }),
      stripe({ secretKey: 'sk_live_1' }),
    ]);
    await expect(bootProcessor(envOf(other))).rejects.toThrow(
      /account acct_simulator, and its credentials are for acct_other/,
    );
    for (const boot of [bootProcessor, bootGateway]) {
      await expect(boot(envOf(live))).rejects.toThrow(/in test mode, and its credentials are for live mode/);
    }
  });

  it('guards an injectable adapter too, which keeps its private fields', async () => {
    const adapterOf = (account: string) => {
      @PaymentAdapter()
      class Own implements PaymentProvider {
        readonly #account = account;
        name = 'own';
        keyLifetimeMs = 0;
        async account() {
          return this.#account;
        }
        async charge() {
          return { status: 'succeeded', providerId: this.#account } as const;
        }
        check = this.charge;
      }
      return { providers: [Own] };
    };
    const gateway = await keep(bootGateway(servers.env, adapterOf('first')));
    await keep(bootProcessor(servers.env, adapterOf('first')));
    const { pay, reaches } = lifeThrough(() => gateway);
    expect((await reaches(await pay('card', { provider: 'own' }), 'succeeded')).provider_id).toBe('first');
    await expect(bootProcessor(servers.env, adapterOf('second'))).rejects.toThrow(
      /credentials are for second/,
    );
  });

  it('sends nothing to another account that could not be told at the start', async () => {
    await useAccount();
    const other = await stripe({ accountId: 'acct_other' });
    other.api.isKeyRevoked = true;
    const [gateway] = await Promise.all([keep(bootGateway(envOf(other))), keep(bootProcessor(envOf(other)))]);
    other.api.isKeyRevoked = false;
    const { pay, entries } = lifeThrough(() => gateway);
    const id = await pay('pm_card_visa');
    expect(await until(async () => (await entries(id, 'provider_call'))[0])).toMatchObject({
      outcome: 'unavailable',
      reason: 'wrong_account',
    });
    expect(other.intentsOf(id)).toEqual([]);
  });

  it('is refused by a gateway that learns of the other mode after its start', async () => {
    const gateway = await keep(bootGateway(envOf(await stripe({ secretKey: 'sk_live_1' }))));
    await useAccount();
    await settle();
    const { status, body } = await postPayment(gateway, aCharge('pm_card_visa'), 'key');
    expect([status, body.errors[0].detail]).toEqual([400, expect.stringMatching(/other mode/)]);
    expect((await gateway.request('GET', '/admin/status')).text).toContain('provider_of_other_mode');
  });

  it('charges its own account, and hears only its own source', async () => {
    const [main, eu] = await Promise.all([
      stripe(),
      stripe({ accountId: 'acct_eu', secretKey: 'sk_live_1' }),
    ]);
    const env = {
      ...envOf(main),
      STATUS_CHECK_DELAY_MS: '600000',
      PAYBELT_PROVIDER_EU: `stripe:${eu.secretKey}`,
      PROVIDER_URL_EU: eu.url,
      WEBHOOK_SOURCE_EU: `stripe:${SECRET}`,
      WEBHOOK_SOURCE_ANY: `stripe:${SECRET}`,
    };
    const [gateway] = await Promise.all([keep(bootGateway(env)), keep(bootProcessor(env))]);
    const { paid, reaches, get } = lifeThrough(() => gateway);
    const finish = async (simulator: Simulator, provider: string, source: string) => {
      const id = await paid(
        'pm_card_threeDSecure2Required',
        { provider, return_url: RETURN_URL },
        'requires_action',
      );
      const stored = await servers.database.count('webhook_events');
      simulator.sendEventsTo({ url: `${gateway.url}/webhooks/${source}`, secret: SECRET });
      simulator.authenticate(id);
      await until(async () => (await servers.database.count('webhook_events')) > stored);
      simulator.sendEventsTo({ url: `${simulator.url}/nowhere`, secret: SECRET });
      return id;
    };
    const unheard = [await finish(eu, 'eu', 'any'), await finish(main, 'stripe', 'eu')];
    expect((await reaches(await finish(eu, 'eu', 'eu'), 'succeeded')).livemode).toBe(true);
    expect((await reaches(await finish(main, 'stripe', 'any'), 'succeeded')).livemode).toBe(false);
    await settle();
    for (const id of unheard) expect((await get(`/payments/${id}`)).status).toBe('requires_action');
  });
});
