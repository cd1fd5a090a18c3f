import { Controller, Get } from '@nestjs/common';
import { ApiOkResponse, ApiOperation, ApiProperty, ApiTags } from '@nestjs/swagger';
import {
  Access,
  type ApiClient,
  CurrentClient,
  type Permission,
  PERMISSIONS,
  type Role,
  ROLES,
} from '#platform';

class ClientView {
  @ApiProperty({ example: 'shop' }) name!: string;
  @ApiProperty({ enum: ROLES }) role!: Role;
  @ApiProperty({ enum: PERMISSIONS, isArray: true }) may!: readonly Permission[];
  @ApiProperty({ description: 'The public name of the key.', example: 'key_1a2b3c4d' }) key!: string;
}

@ApiTags('Clients')
@Controller('client')
export class ClientController {
  @Get()
  @Access('app', 'viewer')
  @ApiOperation({ summary: 'Show whose key this is, and what it may do' })
  @ApiOkResponse({ type: ClientView })
  show(@CurrentClient() { name, role, may, keyName }: ApiClient): ClientView {
    return { name, role, may, key: keyName };
  }
}
