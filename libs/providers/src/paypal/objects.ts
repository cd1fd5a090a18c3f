// The fields of PayPal's JSON that the adapter uses. A test checks them against the schemas of PayPal's SDK, which
// cannot make the calls itself: its hosts are fixed, and it lacks disputes.

export interface Amount {
  currency_code: string;
  value: string;
}

export interface Link {
  rel: string;
  href: string;
}

interface PaymentResource {
  id: string;
  amount: Amount;
  custom_id?: string;
  invoice_id?: string;
  status_details?: { reason?: string };
  create_time: string;
  update_time?: string;
  links?: Link[];
}

/** Only where the resource is fetched by itself, and not inside its order. */
interface RelatedIds {
  supplementary_data?: { related_ids?: { order_id?: string; authorization_id?: string } };
}

export interface Authorization extends PaymentResource, RelatedIds {
  status: 'CREATED' | 'PENDING' | 'DENIED' | 'CAPTURED' | 'PARTIALLY_CAPTURED' | 'VOIDED' | 'EXPIRED';
}

export interface Capture extends PaymentResource, RelatedIds {
  status: 'COMPLETED' | 'PENDING' | 'DECLINED' | 'FAILED' | 'PARTIALLY_REFUNDED' | 'REFUNDED';
}

export interface Refund extends PaymentResource {
  status: 'COMPLETED' | 'PENDING' | 'FAILED' | 'CANCELLED';
}

export interface PurchaseUnit {
  amount: Amount;
  reference_id?: string;
  custom_id?: string;
  invoice_id?: string;
  description?: string;
  soft_descriptor?: string;
}

export interface OrderRequest {
  intent: 'CAPTURE' | 'AUTHORIZE';
  purchase_units: PurchaseUnit[];
  payment_source: { paypal: { experience_context: Record<string, string | undefined> } };
}

export interface Order {
  id: string;
  status: 'CREATED' | 'SAVED' | 'PAYER_ACTION_REQUIRED' | 'APPROVED' | 'COMPLETED' | 'VOIDED';
  purchase_units?: (PurchaseUnit & {
    payments?: { authorizations?: Authorization[]; captures?: Capture[]; refunds?: Refund[] };
  })[];
  links?: Link[];
}

export interface Dispute {
  dispute_id: string;
  status: string;
  reason: string;
  dispute_amount: Amount;
  create_time: string;
  update_time: string;
  disputed_transactions?: { seller_transaction_id?: string; custom?: string }[];
  dispute_outcome?: { outcome_code: string };
}

export interface Transaction {
  transaction_id: string;
  /** `T` and four digits, of which the first two name its group. */
  transaction_event_code: string;
  /** `S` succeeded, `P` is pending, `D` was denied, and `V` was given back later. */
  transaction_status: string;
  transaction_initiation_date: string;
  transaction_updated_date?: string;
  transaction_amount: Amount;
  fee_amount?: Amount;
  paypal_reference_id?: string;
  paypal_reference_id_type?: string;
  custom_field?: string;
  transaction_subject?: string;
}

export interface SearchPage {
  transaction_details?: { transaction_info: Transaction }[];
  last_refreshed_datetime?: string;
  total_pages?: number;
}

export interface WebhookEvent {
  id: string;
  event_type: string;
  resource?: {
    id?: string;
    dispute_id?: string;
    custom_id?: string;
    purchase_units?: { custom_id?: string }[];
  };
}
