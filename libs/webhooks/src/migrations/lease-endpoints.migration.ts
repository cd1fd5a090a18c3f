import type { MigrationInterface, QueryRunner } from 'typeorm';
import { alterOnline } from '#platform';

/** Processors take turns at an endpoint by a lease in its row, and no longer by numbered messages. */
export class LeaseEndpoints1800000008000 implements MigrationInterface {
  readonly name = 'LeaseEndpoints1800000008000';
  readonly transaction = false;

  async up(runner: QueryRunner): Promise<void> {
    if (await runner.hasColumn('outbound_endpoints', 'served_by')) return;
    await alterOnline(
      runner,
      `ALTER TABLE outbound_endpoints DROP next_run, ADD revision INT NOT NULL DEFAULT 0,
        ADD served_by VARCHAR(16) NULL, ADD served_until DATETIME(3) NULL`,
    );
  }

  down(): Promise<void> {
    return Promise.reject(new Error('Endpoints cannot be moved back: restore a backup instead'));
  }
}
