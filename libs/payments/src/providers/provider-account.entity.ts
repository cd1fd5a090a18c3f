import { Column, Entity, PrimaryColumn } from 'typeorm';

/** The account and the mode that a provider's name stands for. Each is written once. */
@Entity('provider_accounts')
export class ProviderAccount {
  @PrimaryColumn('varchar', { length: 32, charset: 'ascii', collation: 'ascii_general_ci' })
  name!: string;

  @Column('boolean', { nullable: true })
  livemode!: boolean | null;

  /** Null until the provider has told it. */
  @Column('varchar', { length: 255, nullable: true })
  account!: string | null;
}
