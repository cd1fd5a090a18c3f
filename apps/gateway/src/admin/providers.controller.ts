import { Get } from '@nestjs/common';
import { ApiOkResponse, ApiOperation, ApiProperty } from '@nestjs/swagger';
import { Providers } from '#payments';
import { AdminController, type List, ListOf } from '#platform';

const OPERATIONS = ['capture', 'cancel', 'refund'] as const;

class ProviderView {
  @ApiProperty({ example: 'stripe_eu' }) name!: string;
  @ApiProperty({ type: Boolean, nullable: true, description: 'Null if its adapter does not say.' })
  livemode!: boolean | null;
  @ApiProperty({ enum: OPERATIONS, isArray: true, description: 'What it can do besides a charge.' })
  operations!: (typeof OPERATIONS)[number][];
  @ApiProperty({ type: [String], example: ['hosted', 'embedded'] }) checkouts!: readonly string[];
}

@AdminController('providers')
export class ProvidersController {
  constructor(private readonly providers: Providers) {}

  @Get()
  @ApiOperation({ summary: "List the providers' accounts that this gateway is set up with" })
  @ApiOkResponse({ type: ListOf(ProviderView) })
  list(): List<ProviderView> {
    const data = this.providers.all.map((provider) => ({
      name: provider.name,
      livemode: provider.livemode ?? null,
      operations: OPERATIONS.filter((operation) => provider[operation]),
      checkouts: provider.checkouts ?? [],
    }));
    return { data };
  }
}
