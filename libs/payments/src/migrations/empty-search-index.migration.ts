import type { MigrationInterface, QueryRunner } from 'typeorm';

/** The postings have a new format. A processor writes them again, and until then a search reads the payments. */
export class EmptySearchIndex1800000001310 implements MigrationInterface {
  readonly name = 'EmptySearchIndex1800000001310';

  async up(runner: QueryRunner): Promise<void> {
    await runner.query('TRUNCATE payment_search_segments');
    await runner.query('TRUNCATE payment_search_buckets');
  }

  down(): Promise<void> {
    return Promise.reject(new Error('The indexes cannot go back: restore a backup instead'));
  }
}
