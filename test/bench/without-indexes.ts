// Loaded into the apps with --import, so that they keep no search index, and their sums only by UTC days.
import { PaymentHooks, SearchIndexer } from '#payments';
import { SPANS } from '../../libs/payments/src/totals/sums-table.js';

const { register } = PaymentHooks.prototype;

PaymentHooks.prototype.register = function (hook) {
  if (!(hook instanceof SearchIndexer)) register.call(this, hook);
};
SPANS.splice(1);
