// Loaded into a processor by `--break pop-first`, to show that the checker notices: Redis forgets each batch
// as soon as it is claimed, as with LPOP, and the batch is stored afterwards.
import { PaymentRecorder } from '../../../libs/payments/src/intake/payment-recorder.js';

const { record } = PaymentRecorder.prototype;

PaymentRecorder.prototype.record = async function (messages) {
  setTimeout(() => record.call(this, messages).catch(() => undefined), 50);
};
