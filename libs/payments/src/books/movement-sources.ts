import { HAS_DATE } from '../model/payment-sql.js';
import { type Interval, secondsSql, type SumsTable, withinSql } from '../totals/sums-table.js';

type Field = 'booked_at' | 'payment_id' | 'number' | 'kind' | 'amount' | 'currency' | 'provider' | 'payout';

export type MovementIndex = 'PRIMARY' | 'by_time' | 'by_payout';

/** Rows that are movements, with the SQL of each field. In both sources, `payment` is the payment's row. */
export interface MovementSource extends Record<Field, string> {
  /** FROM and WHERE, to which conditions can be added with AND. */
  from(index: MovementIndex): string;
}

const RECORDED_PAYMENTS: MovementSource = {
  from: (index) => `
    FROM payments AS payment FORCE INDEX (${index === 'PRIMARY' ? index : 'by_status'})
    LEFT JOIN payment_movements AS late ON late.payment_id = payment.payment_id AND late.number = 0
    WHERE payment.status = 'recorded' AND ${HAS_DATE} AND late.number IS NULL`,
  booked_at: 'payment.payment_date',
  payment_id: 'payment.payment_id',
  number: 'CAST(0 AS SIGNED)',
  kind: `_ascii'payment'`,
  amount: 'COALESCE(payment.amount, 0)',
  currency: 'payment.currency',
  provider: 'NULL',
  payout: 'NULL',
};

const STORED_MOVEMENTS: MovementSource = {
  from: (index) => `
    FROM payment_movements AS movement FORCE INDEX (${index})
    LEFT JOIN payments AS payment ON payment.payment_id = movement.payment_id WHERE TRUE`,
  booked_at: 'movement.booked_at',
  payment_id: 'movement.payment_id',
  number: 'movement.number',
  kind: 'CAST(movement.kind AS CHAR(20) CHARACTER SET ascii)',
  amount: 'movement.amount',
  currency: 'movement.currency',
  provider: 'movement.provider',
  payout: 'movement.payout',
};

/** Canceling a recorded payment moves its first movement from one to the other, so read both in one statement. */
export const MOVEMENT_SOURCES = [RECORDED_PAYMENTS, STORED_MOVEMENTS];

export const MOVEMENT_SUMS: SumsTable = {
  name: 'payment_movement_sums',
  groups: ['currency', 'kind', 'provider', 'client', 'payment_mode'],
  sums: ['movements', 'amount'],
  rows: (interval) => movementRowsSql(interval ? 'by_time' : 'PRIMARY', interval),
};

/** The movements in the form in which they are summed. */
export function movementRowsSql(
  index: MovementIndex,
  interval?: Interval,
  condition = (_source: MovementSource): string => 'TRUE',
): string {
  return MOVEMENT_SOURCES.map((source) => {
    const { booked_at, currency, kind, provider, amount } = source;
    return `
      SELECT ${secondsSql(booked_at)} AS moment, COALESCE(${currency}, '') AS currency, ${kind} AS kind,
        COALESCE(${provider}, _ascii'') AS provider, COALESCE(payment.client, '') AS client,
        COALESCE(payment.payment_mode, '') AS payment_mode, 1 AS movements, ${amount} AS amount
      ${source.from(index)} AND ${withinSql(booked_at, interval)} AND ${condition(source)}`;
  }).join(' UNION ALL ');
}
