import type { Schema } from 'paybelt';
import { Column, Entity, Index, type MigrationInterface, PrimaryColumn, type QueryRunner } from 'typeorm';

/** A stamp on a customer's loyalty card, one for each payment. */
@Entity('loyalty_stamps')
export class LoyaltyStamp {
  @PrimaryColumn('char', { length: 44 })
  payment!: string;

  @Index('by_customer')
  @Column('varchar', { length: 500 })
  customer!: string;
}

class CreateLoyaltyStamps1810000000000 implements MigrationInterface {
  async up(runner: QueryRunner): Promise<void> {
    await runner.query(`CREATE TABLE loyalty_stamps (
      payment CHAR(44) NOT NULL PRIMARY KEY,
      customer VARCHAR(500) NOT NULL,
      INDEX by_customer (customer)
    ) DEFAULT CHARSET = utf8mb4`);
  }

  async down(runner: QueryRunner): Promise<void> {
    await runner.dropTable('loyalty_stamps');
  }
}

export const loyaltySchema: Schema = {
  entities: [LoyaltyStamp],
  migrations: [CreateLoyaltyStamps1810000000000],
};
