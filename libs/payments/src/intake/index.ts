export { PaymentIntake } from './payment-intake.js';
export { PaymentRecorder } from './payment-recorder.js';
