import { Controller } from '@nestjs/common';
import { EventPattern, Payload } from '@nestjs/microservices';
import { auditStatements, Commits } from '#payments';
import { AUDIT_QUEUE, type AuditMessage } from '#topology';

@Controller()
export class AuditListener {
  constructor(private readonly commits: Commits) {}

  // An app that waits for its refunds causes a message for each, so the entries are stored in batches.
  @EventPattern(AUDIT_QUEUE, { batch: 500, itemType: Object, concurrency: 1, linger: 50 })
  async store(@Payload() messages: AuditMessage[]): Promise<void> {
    await this.commits.commit({ statements: auditStatements(messages) });
  }
}
