import { Controller } from '@nestjs/common';
import { EventPattern, Payload } from '@nestjs/microservices';
import { Commits } from '#payments';
import { AuditEntry, insertSql } from '#platform';
import { AUDIT_QUEUE, type AuditMessage } from '#topology';

/** An entry's two messages can arrive in either order, and the one without an outcome must not erase it. */
const KEEP_OUTCOME =
  'ON DUPLICATE KEY UPDATE status = COALESCE(VALUES(status), status), details = COALESCE(VALUES(details), details)';

@Controller()
export class AuditListener {
  constructor(private readonly commits: Commits) {}

  // Every refund has an entry, so the entries are stored in batches as the refunds are.
  @EventPattern(AUDIT_QUEUE, { batch: 500, itemType: Object, concurrency: 1, linger: 50 })
  async store(@Payload() messages: AuditMessage[]): Promise<void> {
    // In the order of their keys, so that two processors cannot lock the same rows in opposite orders.
    const entries = messages
      .map((message) => ({ ...message, at: new Date(message.at) }))
      .sort((a, b) => (a.id < b.id ? -1 : 1));
    await this.commits.commit({ statements: [`${insertSql(AuditEntry, entries)} ${KEEP_OUTCOME}`] });
  }
}
