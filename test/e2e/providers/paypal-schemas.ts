import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';
import type { Reply } from '../../../apps/cli/src/simulator/scenario.js';
import type { HttpRequest } from '../../../apps/cli/src/simulator/simulator-server.js';

// The package exports its models' types and not their schemas, so these are loaded by their paths.
const require = createRequire(import.meta.url);
const sdk = dirname(require.resolve('@paypal/paypal-server-sdk'));
const { validateAndMap, validateAndUnmap } = require(join(sdk, 'schema.js'));

/** The SDK's models of each route's request and answer. It has none for disputes. */
const MODELS: [route: RegExp, request: string | undefined, answer: string][] = [
  [/^POST .*\/token$/, undefined, 'oAuthToken'],
  [/^POST .*\/orders$/, 'orderRequest', 'order'],
  [/^GET .*\/orders\/\w+$/, undefined, 'order'],
  [/^POST .*\/orders\/\w+\/capture$/, 'orderCaptureRequest', 'order'],
  [/^POST .*\/orders\/\w+\/authorize$/, 'orderAuthorizeRequest', 'orderAuthorizeResponse'],
  [/^GET .*\/authorizations\/\w+$/, undefined, 'paymentAuthorization'],
  [/^POST .*\/authorizations\/\w+\/void$/, undefined, 'paymentAuthorization'],
  [/^POST .*\/authorizations\/\w+\/capture$/, 'captureRequest', 'capturedPayment'],
  [/^GET .*\/captures\/\w+$/, undefined, 'capturedPayment'],
  [/^POST .*\/captures\/\w+\/refund$/, 'refundRequest', 'refund'],
  [/^GET .*\/refunds\/\w+$/, undefined, 'refund'],
  [/^GET .*\/transactions$/, undefined, 'searchResponse'],
  [/^GET .*\/balances$/, undefined, 'balancesResponse'],
];

export const CHECKED_ROUTES = MODELS.length;

/** Throws unless the SDK reads the value and writes the same again, which it does not with a field that it lacks. */
export function expectModel(model: string, json: string) {
  const schema = require(join(sdk, 'models', `${model}.js`))[`${model}Schema`];
  const { errors, result } = validateAndMap(JSON.parse(json), schema);
  expect([model, errors]).toEqual([model, false]);
  const written = JSON.stringify(validateAndUnmap(result, schema).result, (_, value) =>
    typeof value === 'bigint' ? Number(value) : value,
  );
  expect(JSON.parse(written)).toEqual(JSON.parse(json));
}

/** Returns the route that was checked. */
export function expectExchange({ method, path, body }: HttpRequest, reply: Reply) {
  if (path.includes('/disputes')) return undefined;
  const [route, request, answer] = MODELS.find(([pattern]) => pattern.test(`${method} ${path}`))!;
  if (request) expectModel(request, body);
  if (reply.status < 300) expectModel(answer, JSON.stringify(reply.body));
  return route;
}
