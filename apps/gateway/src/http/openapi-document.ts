import type { INestApplication } from '@nestjs/common';
import {
  ApiProperty,
  ApiPropertyOptional,
  ApiSchema,
  DocumentBuilder,
  getSchemaPath,
  type OpenAPIObject,
  SwaggerModule,
} from '@nestjs/swagger';
import type { FieldError, Role } from '#platform';
import { isAdminRoute } from '../access/api-key-auth.js';

interface Operation {
  'x-access'?: (Role | 'public')[];
  responses: Record<string, object>;
}

@ApiSchema({ name: 'FieldError' })
class FieldErrorSchema implements FieldError {
  @ApiProperty({ description: 'A JSON Pointer into the body or the query.', example: '/amount' })
  pointer!: string;
  @ApiProperty() detail!: string;
}

@ApiSchema({ name: 'Problem' })
class ProblemSchema {
  @ApiProperty({ example: 'about:blank' }) type!: string;
  @ApiProperty() title!: string;
  @ApiProperty({ type: 'integer' }) status!: number;
  @ApiProperty({ description: 'Stable, for programs', example: 'idempotency_key_reused' }) code!: string;
  @ApiProperty() detail!: string;
  @ApiPropertyOptional() request_id?: string;
  @ApiPropertyOptional({ type: [FieldErrorSchema] }) errors?: FieldErrorSchema[];
}

const ANY_ERROR = 'An error, as RFC 9457 problem details. A 429 or 503 has a Retry-After header.';

/** Describes the routes that somebody may call. Every error answer gets the schema of a problem. */
export function describeApi(app: INestApplication, withAdmin: boolean): OpenAPIObject {
  const base = new DocumentBuilder()
    .setTitle('Paybelt')
    .setDescription(
      'Payment and webhook intake. The `x-access` of an operation lists the roles that may call it.',
    )
    .setVersion('1')
    .addBearerAuth({ type: 'http', scheme: 'bearer', bearerFormat: 'key' })
    .addSecurityRequirements('bearer')
    .build();
  const document = SwaggerModule.createDocument(app, base, {
    extraModels: [ProblemSchema],
    operationIdFactory: uniqueIds(),
  });
  const paths = Object.entries(document.paths).flatMap(([path, item]) => {
    const operations = Object.entries(item as Record<string, Operation>)
      .filter(([, { 'x-access': access }]) => access && (withAdmin || !isAdminRoute(access)))
      .map(([method, operation]) => [method, withProblems(operation)]);
    return operations.length > 0 ? [[path, Object.fromEntries(operations)]] : [];
  });
  return { ...document, paths: Object.fromEntries(paths) };
}

function withProblems(operation: Operation): Operation {
  const content = { 'application/problem+json': { schema: { $ref: getSchemaPath(ProblemSchema) } } };
  const responses = Object.entries({ ...operation.responses, default: { description: ANY_ERROR } }).map(
    ([status, response]) => [status, /^[123]/.test(status) ? response : { content, ...response }],
  );
  return { ...operation, responses: Object.fromEntries(responses) };
}

/** Two controllers can have one class name, and a generator refuses an id that occurs twice. */
function uniqueIds(): (controller: string, method: string) => string {
  const counts = new Map<string, number>();
  return (controller, method) => {
    const id = `${controller}_${method}`;
    const count = (counts.get(id) ?? 0) + 1;
    counts.set(id, count);
    return count === 1 ? id : `${id}_${count}`;
  };
}
