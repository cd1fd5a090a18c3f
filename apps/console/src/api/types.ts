// What the console reads of the API's answers. /openapi.json has them whole.

export interface List<Row> {
  data: Row[];
  next_cursor?: string | null;
}

export interface Queue {
  queue: string;
  waiting: number;
  delayed: number;
  active: number;
  dead: number;
  oldest_age_ms: number;
  paused: boolean;
  enqueued: number;
  completed: number;
  consumers: { id: string; active: number }[];
}

export interface Cause {
  cause: string;
  label: string;
  count: number;
}

export interface DeadLetter {
  id: string;
  failed_at: string;
  attempts: number;
  error: { name: string; message: string; stack?: string };
  bytes: number;
  preview: string;
}

/** One that is queued or parked has only its id and status. */
export interface Payment {
  id: string;
  status: string;
  status_reason?: string | null;
  payment_date?: string | null;
  first_name?: string | null;
  last_name?: string | null;
  payment_mode?: string | null;
  payment_ref_no?: string | null;
  amount?: string | null;
  currency?: string | null;
  metadata?: Record<string, string> | null;
  provider?: string | null;
  payment_method?: string | null;
  provider_id?: string | null;
}

export type PaymentEvent = { at: string } & (
  | { type: 'status'; status: string; by: string; reason?: string; operator?: string }
  | { type: 'charge_started' }
  | { type: 'provider_id'; provider_id: string }
  | { type: 'provider_call'; call: string; outcome: string; reason?: string; duration_ms: number }
  | { type: 'webhook'; source: string; event_type: string; ignored?: string }
);

export interface Total {
  day: string;
  currency: string | null;
  status: string;
  count: number;
  amount: string;
}

export interface Source {
  name: string;
  scheme: string;
  path: string;
  last_received_at: string | null;
}

export interface Webhook {
  id: string;
  source: string;
  scheme: string;
  delivery_id: string;
  event_type: string | null;
  payment_id: string | null;
  received_at: string;
  bytes: number;
}

export interface Endpoint {
  id: string;
  url: string;
  event_types: string[];
  description: string | null;
  status: 'enabled' | 'disabled';
  disabled_reason: string | null;
  failing_since: string | null;
  created_at: string;
  pending: number;
}

export interface Attempt {
  event_id: string;
  event_type: string;
  at: string;
  duration_ms: number;
  succeeded: boolean;
  status_code: number | null;
  error: string | null;
  response: string | null;
}

export interface Delivery {
  endpoint_id: string;
  url: string;
  event_id: string;
  event_type: string;
  status: string;
  attempts: number;
  created_at: string;
  next_attempt_at: string | null;
}

export interface AuditEntry {
  id: string;
  at: string;
  operator: string;
  method: string;
  path: string;
  body: string | null;
  status: number | null;
}
