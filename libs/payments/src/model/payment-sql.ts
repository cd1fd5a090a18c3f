import { STORED_STATUSES } from '#topology';

/** A rejected payment counts in no total, so a list that is to agree with the totals leaves it out too. */
export const COUNTED_STATUSES = STORED_STATUSES.filter((status) => status !== 'rejected');

/** MariaDB turns a list of 1,000 values into a join, for which it may scan the whole table. */
export const MOST_VALUES_PER_LIST = 500;

/** An adopted table may hold dates such as `0000-00-00` and `2020-05-00`, which belong to no period. */
export const HAS_DATE = `payment_date >= '1000-01-01' AND MONTH(payment_date) > 0 AND DAYOFMONTH(payment_date) > 0`;

/** A payment's date as text that sorts as the column does, missing dates and zero dates included. */
export const DATE_TEXT = `COALESCE(CAST(payment_date AS CHAR), '')`;

export const PAYER_NAME = `CONCAT_WS(' ', first_name, last_name, payer_name)`;

/** A moment as `DATE_TEXT` spells it, kept within the years that a DATETIME can hold. */
export function toDateText(moment: Date): string {
  if (moment.getUTCFullYear() > 9999) return '9999-12-31 23:59:59';
  return moment.toISOString().slice(0, 19).replace('T', ' ');
}

/** An adopted row may have no date, or a zero date, which arrives as an invalid one. */
export function isValidDate(date: Date | null): date is Date {
  return date !== null && !Number.isNaN(+date);
}
