import type { OpenAPIObject } from '@nestjs/swagger';
import { Ajv } from 'ajv';
import addFormats from 'ajv-formats';

export interface CheckedAnswer {
  status: number;
  headers: Record<string, string>;
  body: unknown;
  text: string;
}

/** Returns a check that throws if an answer is not as the document describes it. */
export function answerChecker(document: OpenAPIObject) {
  const ajv = new Ajv({ strict: false, logger: false, inlineRefs: false, code: { optimize: false } });
  (addFormats as unknown as (ajv: Ajv) => void)(ajv);
  ajv.addSchema({ components: asStrictJsonSchema(document.components) }, 'api');
  const validators = new Map<object, ReturnType<Ajv['compile']>>();
  // The router prefers a fixed segment to a parameter, as in /admin/payments/search.
  const templates = Object.keys(document.paths)
    .sort((a, b) => a.split('{').length - b.split('{').length)
    .map((template) => ({ template, pattern: new RegExp(`^${template.replace(/\{\w+\}/g, '[^/]+')}/?$`) }));

  return (method: string, url: string, { status, headers, body, text }: CheckedAnswer) => {
    const operationAt = (template: string) => (document.paths[template] as any)[method.toLowerCase()];
    const path = url.split('?')[0];
    const match = templates.find(({ template, pattern }) => pattern.test(path) && operationAt(template));
    if (!match) return;
    const fail = (fault: string) => {
      throw new Error(
        `The ${status} of ${method} ${match.template} breaks the OpenAPI document: ${fault}\n${text.slice(0, 1000)}`,
      );
    };
    const { responses } = operationAt(match.template);
    const response = responses[status] ?? (status >= 400 ? responses.default : undefined);
    if (!response) return fail('that status is not declared');
    // A route of a test's own need not describe its answers. The OpenAPI tests demand it of Paybelt's.
    if (!response.content) return;
    const type = headers['content-type']?.split(';')[0] ?? 'none';
    const media = response.content[type] ?? response.content['*/*'];
    if (!media) return fail(`the type ${type} is not declared`);
    if (!/json/.test(type) || !response.content[type]) return;
    if (!validators.has(media)) validators.set(media, ajv.compile(asStrictJsonSchema(media.schema, 'api')));
    const validate = validators.get(media)!;
    if (validate(body)) return;
    fail(
      validate
        .errors!.map((error) => `${error.instancePath} ${error.message} ${JSON.stringify(error.params)}`)
        .join('; '),
    );
  };
}

/** Spells `nullable` as JSON Schema does, and forbids the fields that an object does not declare. */
function asStrictJsonSchema(node: any, base = ''): any {
  if (Array.isArray(node)) return node.map((item) => asStrictJsonSchema(item, base));
  if (typeof node !== 'object' || node === null) return node;
  const schema = Object.fromEntries(
    Object.entries(node).map(([key, value]) => [key, asStrictJsonSchema(value, base)]),
  );
  if (typeof schema.$ref === 'string') schema.$ref = base + schema.$ref;
  if (schema.type === 'object' && schema.properties) schema.additionalProperties ??= false;
  const { nullable, ...rest } = schema;
  return nullable === true ? { if: { type: 'null' }, else: rest } : schema;
}
