import type { PayPalSimulator } from '../../apps/cli/src/simulator/paypal-simulator.js';

/**
 * Each payer approves as soon as the order exists, and never comes back to the shop. The order's description picks
 * another kind of payer: `declined` has to approve a second time, and `absent` never approves.
 */
export function playPayers(paypal: PayPalSimulator) {
  const paymentIds = new Map<string, string>();
  paypal.api.onExchange = ({ path, body }, reply) => {
    if (JSON.stringify(reply.body).includes('INSTRUMENT_DECLINED'))
      paypal.approve(paymentIds.get(path.split('/')[4])!);
    if (path !== '/v2/checkout/orders' || reply.status >= 300) return;
    const [{ custom_id, description }] = JSON.parse(body).purchase_units;
    const { id } = reply.body as { id: string };
    if (!paymentIds.has(id) && description !== 'absent')
      paypal.approve(custom_id, { declined: description === 'declined' });
    paymentIds.set(id, custom_id);
  };
}
