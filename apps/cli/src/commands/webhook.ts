import { readFile } from 'node:fs/promises';
import { buffer } from 'node:stream/consumers';
import { readSource, sourceName } from '#webhooks/sources';
import { signTestWebhook } from '#webhooks/test-webhook';
import { EXIT, print } from '../terminal/output.js';
import { printable } from '../terminal/table.js';
import { GatewayClient, type GatewayOptions, problemDetail } from './gateway-client.js';

export interface WebhookOptions extends GatewayOptions {
  type?: string;
  id?: string;
  body?: string;
  contentType?: string;
}

export async function webhook(name: string, options: WebhookOptions): Promise<void> {
  const { type, id, body: file, contentType } = options;
  const gateway = new GatewayClient(options);
  const source = readSource(gateway.settings.env, name);
  if (!source) {
    const setting = `WEBHOOK_SOURCE_${sourceName(name).toUpperCase()}`;
    throw new Error(`${setting} is not set. It needs the same scheme and secret here as on the gateway.`);
  }
  const draft = {
    scheme: source.scheme,
    secret: source.secrets[0],
    options: source.options,
    type,
    body: file === undefined ? undefined : await (file === '-' ? buffer(process.stdin) : readFile(file)),
  };
  const { headers, body, deliveryId } = signTestWebhook({ ...draft, id });
  const ignoresId = deliveryId !== id && deliveryId === signTestWebhook(draft).deliveryId;
  if (id !== undefined && ignoresId) {
    throw new Error(
      `The source ${source.name} takes a delivery's id from the body, so put it there and leave out --id.`,
    );
  }
  if (contentType) headers['content-type'] = contentType;
  const { status, text } = await gateway.call('POST', `/webhooks/${source.name}`, { headers, body });
  const error = status === 200 ? undefined : `The gateway answered ${status}: ${problemDetail(text)}`;
  print(options, { source: source.name, delivery_id: deliveryId, status, error }, () => [
    error ?? `The source ${source.name} accepted ${printable(deliveryId ?? 'the delivery')}.`,
  ]);
  if (error) process.exitCode = EXIT.problem;
}
