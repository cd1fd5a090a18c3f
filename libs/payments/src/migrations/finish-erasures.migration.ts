import type { MigrationInterface, QueryRunner } from 'typeorm';

/** Erases what release 0.2 left of an erased payer. */
export class FinishErasures1800000002010 implements MigrationInterface {
  readonly name = 'FinishErasures1800000002010';

  async up(runner: QueryRunner): Promise<void> {
    await runner.query(
      `UPDATE payments SET payment_method = NULL WHERE redacted_at IS NOT NULL AND status <> 'pending'`,
    );
    // A refund whose payment was not found is tied to no payer, so no erasure could ever reach its text.
    await runner.query('UPDATE payment_operations SET reason = NULL, metadata = NULL WHERE payment_id = 0');
  }

  down(): Promise<void> {
    return Promise.reject(new Error('What was erased cannot be brought back'));
  }
}
