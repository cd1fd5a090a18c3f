/**
 * A SELECT that makes entries of the event log from the changes of status that release 0.1 wrote to the timelines
 * of these rows. It has the columns `payment_id`, `client`, `type`, `sequence`, `happened_at` and `data`.
 */
export function statusChangesSql(firstRow: string | bigint, lastRow: string | bigint): string {
  return `
    SELECT payment_id, 'default' AS client,
      CONCAT('payment.', JSON_UNQUOTE(JSON_EXTRACT(entry, '$.status'))) AS type, revision AS sequence, happened_at,
      CAST(JSON_OBJECT(
        'status', JSON_UNQUOTE(JSON_EXTRACT(entry, '$.status')),
        'status_reason', JSON_UNQUOTE(JSON_EXTRACT(entry, '$.reason')),
        'provider_id', provider_id) AS CHAR) AS data
    FROM (
      SELECT payment_id, revision, happened_at, entry,
        MAX(JSON_UNQUOTE(JSON_EXTRACT(entry, '$.provider_id'))) OVER (PARTITION BY payment_id ORDER BY revision)
          AS provider_id
      FROM payment_events WHERE payment_id BETWEEN ${firstRow} AND ${lastRow}
    ) AS timeline
    WHERE JSON_UNQUOTE(JSON_EXTRACT(entry, '$.type')) = 'status'`;
}
