import { Controller, Get } from '@nestjs/common';
import { ApiOkResponse, ApiOperation, ApiProperty, ApiTags } from '@nestjs/swagger';
import { Access, type ApiClient, CurrentClient, type Role, ROLES } from '#platform';

class ClientView {
  @ApiProperty({ example: 'shop' }) name!: string;
  @ApiProperty({ enum: ROLES }) role!: Role;
  @ApiProperty({ description: 'The public name of the key.', example: 'key_1a2b3c4d' }) key!: string;
}

@ApiTags('Clients')
@Controller('client')
export class ClientController {
  @Get()
  @Access('app', 'viewer')
  @ApiOperation({ summary: 'Show whose key this is, and its role' })
  @ApiOkResponse({ type: ClientView })
  show(@CurrentClient() { name, role, keyName }: ApiClient): ClientView {
    return { name, role, key: keyName };
  }
}
