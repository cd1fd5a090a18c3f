import { Controller } from '@nestjs/common';
import { EventPattern, Payload } from '@nestjs/microservices';
import { AuditEntry, Database } from '#platform';
import { AUDIT_QUEUE, type AuditMessage } from '#topology';

@Controller()
export class AuditListener {
  constructor(private readonly database: Database) {}

  /** An entry's two messages can arrive in either order, and the one without a status must not erase it. */
  @EventPattern(AUDIT_QUEUE)
  async store(@Payload() message: AuditMessage): Promise<void> {
    await this.database.run((manager) =>
      manager
        .createQueryBuilder()
        .insert()
        .into(AuditEntry)
        .values({ ...message, at: new Date(message.at) })
        .orUpdate([message.status === null ? 'id' : 'status'])
        .updateEntity(false)
        .execute(),
    );
  }
}
