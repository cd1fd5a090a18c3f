import { closedPage, payerPage, redirectTo, USUAL_CHOICES } from '../payer-page.js';
import type { HttpAnswer } from '../simulator-server.js';
import type { Account } from './account.js';
import type { IntentLife } from './intent-life.js';
import { SCRIPTS } from './scripts.js';
import type { Sessions } from './sessions.js';

/** Stands in for the bank's 3-D Secure page. Opening it passes, and opening it with `?fail` fails. */
export function authenticationPage(
  account: Account,
  life: IntentLife,
  id: string,
  query: URLSearchParams,
): HttpAnswer {
  const intent = account.get('payment_intent', id);
  const returnUrl = intent?.next_action?.redirect_to_url?.return_url;
  if (!intent || !returnUrl) return closedPage();
  life.authenticate(intent, !query.has('fail'));
  return redirectTo(returnUrl);
}

/** Stands in for Stripe's Checkout page. An embedded session is named by its client secret, which starts with its id. */
export function checkoutPage(
  account: Account,
  sessions: Sessions,
  name: string,
  query: URLSearchParams,
): HttpAnswer {
  const session = account.get('checkout.session', name.split('_secret_')[0]);
  if (session?.status !== 'open') return closedPage();
  const method = query.has('fail')
    ? 'pm_card_chargeDeclined'
    : query.get('pay') === ''
      ? 'pm_card_visa'
      : query.get('pay');
  if (method !== null && !SCRIPTS.has(method))
    return payerPage({ title: 'No such script', lines: [method] }, 400);
  if (method !== null) sessions.pay(session, method);
  if (session.status !== 'open') {
    return redirectTo(
      (session.success_url ?? session.return_url!).replace('{CHECKOUT_SESSION_ID}', session.id),
    );
  }
  const currency = session.currency!.toUpperCase();
  const { maximumFractionDigits: decimals = 2 } = new Intl.NumberFormat('en', {
    style: 'currency',
    currency,
  }).resolvedOptions();
  return payerPage({
    title: `Pay ${(session.amount_total! / 10 ** decimals).toFixed(decimals)} ${currency}`,
    lines: [
      session.payment_intent_data.description,
      account.get('payment_intent', session.payment_intent)?.last_payment_error?.message,
    ],
    choices: {
      ...USUAL_CHOICES,
      'Pay by a slow bank debit': '?pay=pm_debit',
      'Go back to the shop': session.cancel_url,
    },
  });
}
