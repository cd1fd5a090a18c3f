// Loaded into the apps with --import, so that they keep no search index, and totals only by UTC days as 0.1 did.
import { PaymentHooks } from '#payments';
import { type Grid, GRIDS } from '../../libs/payments/src/totals/payment-total.entity.js';

const { register } = PaymentHooks.prototype;

// The indexer's hook is the one with `statementsBefore`.
PaymentHooks.prototype.register = function (hook) {
  if (!hook.statementsBefore) register.call(this, hook);
};
(GRIDS as Grid[]).splice(1);
