export { ProviderReports } from './requests/provider-reports.js';
export { type FoundRefund, RefundFinder } from './requests/refund-finder.js';
export { PaymentRefresher } from './requests/payment-refresher.js';
export type { QueuedRefund } from './requests/queued-refunds.js';
export { type AcceptedRequest, RequestIntake } from './requests/request-intake.js';
export { auditDetailsOf } from './requests/request-audit.js';
export { RequestRecorder } from './requests/request-recorder.js';
export {
  CancelDto,
  CaptureDto,
  RefreshDto,
  RefundDto,
  RefundQuery,
  ResolveDto,
  ResolveRefundDto,
} from './requests/request.dto.js';
export { type Reviewed, ReviewRequests, type ReviewResult } from './requests/review-requests.js';
export { repeatedOperation } from './rules/admission.js';
export { OperationRunner } from './runner/operation-runner.js';
export { PaymentStateReader } from './state/payment-state-reader.js';
export { findOperation, type PaymentState } from './state/payment-state.js';
export { snoozeIfLocked } from './state/payment-state-store.js';
export { messagesIn } from './queued-messages.js';
