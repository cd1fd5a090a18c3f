import { Controller, Get, Param } from '@nestjs/common';
import { Access, Database } from 'paybelt';
import { LoyaltyStamp } from './loyalty.entity.js';

@Controller('loyalty')
export class LoyaltyController {
  constructor(private readonly database: Database) {}

  @Get(':customer')
  @Access('app', 'viewer')
  async show(@Param('customer') customer: string): Promise<{ stamps: number }> {
    return { stamps: await this.database.run((manager) => manager.countBy(LoyaltyStamp, { customer })) };
  }
}
