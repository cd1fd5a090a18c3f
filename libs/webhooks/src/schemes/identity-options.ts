// Where the general schemes find a delivery's id and type.
import { pathOf, textAt, textField } from './json-fields.js';
import {
  header,
  type SourceOptions,
  type UnsignedWebhook,
  type WebhookIdentity,
  type WebhookRequest,
} from './scheme.js';

export const IDENTITY_OPTIONS = { id_header: {}, id_field: {}, type_header: {}, type_field: {} };

const DEFAULT_ID_HEADER = 'paybelt-delivery-id';
const LARGEST_FORM_BYTES = 2 ** 20;

export function identify(request: WebhookRequest, options: SourceOptions): WebhookIdentity {
  const read = (headerName?: string, path?: string): string | undefined =>
    (headerName && header(request, headerName.toLowerCase())) ?? (path && fieldOf(request, path));
  return {
    id: read(idHeader(options), options.id_field),
    type: read(options.type_header, options.type_field) ?? usualType(request.body),
  };
}

export function usualType(body: Buffer): string | undefined {
  return textField(body, 'type') ?? textField(body, 'event_type') ?? textField(body, 'event');
}

export function identityHeaders(
  { id, type }: UnsignedWebhook,
  options: SourceOptions,
): Record<string, string> {
  const name = idHeader(options);
  return {
    ...(name && { [name.toLowerCase()]: id }),
    ...(options.type_header && { [options.type_header.toLowerCase()]: type }),
  };
}

/** A test body that has the id and the type where the source looks for them. */
export function sample(id: string, type: string, options: SourceOptions): object {
  type Node = Record<string, unknown>;
  const root: Node = {};
  for (const [path, value] of [
    [options.id_field ?? 'id', id],
    [options.type_field ?? 'type', type],
  ]) {
    let [node, name] = [root, 'body'];
    for (const next of pathOf(path))
      [node, name] = [(node[name] ??= /^\d+$/.test(next) ? [] : {}) as Node, next];
    node[name] = value;
  }
  return root.body as object;
}

function idHeader({ id_header, id_field }: SourceOptions): string | undefined {
  return id_header ?? (id_field ? undefined : DEFAULT_ID_HEADER);
}

/** A field of a JSON body or of a form. A request without a body has its fields in the query. */
function fieldOf(request: WebhookRequest, path: string): string | undefined {
  const { body, query } = request;
  const inJson = textAt(body, pathOf(path)) ?? textField(body, path);
  if (inJson !== undefined) return inJson;
  if (body.length === 0) return new URLSearchParams(query).get(path) ?? undefined;
  if (!/^application\/x-www-form-urlencoded/i.test(header(request, 'content-type') ?? '')) return undefined;
  return new URLSearchParams(body.toString('utf8', 0, LARGEST_FORM_BYTES)).get(path) ?? undefined;
}
