import type { INestApplication } from '@nestjs/common';
import { DocumentBuilder, type OpenAPIObject, SwaggerModule } from '@nestjs/swagger';
import { isAdminRoute } from '../access/gate.js';

const text = { type: 'string' } as const;

const PROBLEM_RESPONSE = {
  description: 'An error, as RFC 9457 problem details. A 429 or 503 has a Retry-After header.',
  content: { 'application/problem+json': { schema: { $ref: '#/components/schemas/Problem' } } },
} as const;

const PROBLEM_SCHEMA = {
  type: 'object',
  required: ['type', 'title', 'status', 'detail'],
  properties: {
    type: text,
    title: text,
    status: { type: 'integer' },
    detail: text,
    request_id: text,
    errors: { type: 'array', items: { type: 'object', properties: { pointer: text, detail: text } } },
  },
};

export function serveOpenApi(app: INestApplication, withAdmin: boolean): void {
  // Built at the first request for it, which keeps the start quick.
  SwaggerModule.setup('docs', app, () => describe(app, withAdmin), {
    jsonDocumentUrl: 'openapi.json',
    raw: ['json'],
    customSiteTitle: 'Paybelt API',
    swaggerOptions: { validatorUrl: null },
  });
}

function describe(app: INestApplication, withAdmin: boolean): OpenAPIObject {
  const base = new DocumentBuilder()
    .setTitle('Paybelt')
    .setDescription('Payment and webhook intake. Routes under /admin need an admin key.')
    .setVersion('1')
    .addBearerAuth({ type: 'http', scheme: 'bearer', bearerFormat: 'key' })
    .addSecurityRequirements('bearer')
    .build();
  const document = SwaggerModule.createDocument(app, base);
  const paths = Object.entries(document.paths).filter(([url]) => withAdmin || !isAdminRoute({ url }));
  for (const [, operations] of paths) {
    for (const operation of Object.values(operations) as { responses: Record<string, unknown> }[]) {
      operation.responses.default = PROBLEM_RESPONSE;
    }
  }
  const schemas = { ...document.components?.schemas, Problem: PROBLEM_SCHEMA };
  return { ...document, paths: Object.fromEntries(paths), components: { ...document.components, schemas } };
}
