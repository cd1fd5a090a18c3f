export type OperationKind = 'charge' | 'complete' | 'capture' | 'cancel' | 'refund';

export const TIMEOUT_FAULTS = ['no fault', 'a lost request', 'a lost answer', 'a late request'] as const;
export const CRASH_FAULTS = ['a crash before the request', 'a crash after the request'] as const;

export type Fault =
  | (typeof TIMEOUT_FAULTS)[number]
  | (typeof CRASH_FAULTS)[number]
  | 'a payer who returns'
  | 'a payer who never returns'
  | 'a payer who pays afterwards'
  | 'only a webhook to end it';

/** One payment, and the fault that the first call of one of its operations meets. */
export interface Scenario {
  operation: OperationKind;
  fault: Fault;
  /** The payment's reference, by which its calls are recognised before its id is known. */
  reference: string;
  paymentId?: string;
  /** `injected` once a crash may come, and `over` once the first call can have no more effect. */
  stage?: 'started' | 'injected' | 'over';
  wasResent?: boolean;
  /** The checks that were answered after the fault. */
  checks: number;
  /** While this is set, no check reaches the adapter. */
  withholdsChecks?: boolean;
  /** How many requests and steps of the payer, which may move money, have begun and ended. */
  actions: { begun: number; ended: number };
  /** The provider has said `processing`, so money may move by itself at any time. */
  isProcessing?: boolean;
  checkMovedMoney?: boolean;
}

/** Runs something that is allowed to move the scenario's money: a request, or the payer's step. */
export async function asAction<Result>(
  { actions }: Scenario,
  action: () => Result | Promise<Result>,
): Promise<Result> {
  actions.begun++;
  try {
    return await action();
  } finally {
    actions.ended++;
  }
}
