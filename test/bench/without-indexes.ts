// Loaded into the apps with --import, so that they keep no search index, and their sums only by UTC days.
import { PaymentHooks } from '#payments';
import { SPANS } from '../../libs/payments/src/totals/sums-table.js';

const { register } = PaymentHooks.prototype;

// The indexer's hook is the only one that has both of these.
PaymentHooks.prototype.register = function (hook) {
  if (!(hook.statements && hook.afterRedact)) register.call(this, hook);
};
SPANS.splice(1);
