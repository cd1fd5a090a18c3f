import { IDENTITY_OPTIONS, identify, identityHeaders, sample } from './identity-options.js';
import { hmacScheme, labelled } from './hmac.js';
import { requiredHeader, type SourceOptions, WebhookRejection } from './scheme.js';

/** As in `sha256=…` or `v1:…`. The padding of base64 is never followed by a letter or a digit. */
const SIGNATURE_LABEL = /^[\w-]{1,16}[=:](?=[\w+/-])/;

/** For a sender that has no scheme of its own here: the source's options say what is signed, and how. */
export const hmac = hmacScheme({
  name: 'hmac',
  options: {
    header: {},
    hash: { choices: ['sha1', 'sha256', 'sha384', 'sha512'] },
    encoding: { choices: ['hex', 'base64'] },
    signed: {},
    timestamp_header: {},
    timestamp_label: {},
    ...IDENTITY_OPTIONS,
  },
  checkOptions,
  mismatchHint: 'or its options header, hash, encoding and signed are not what the sender uses',
  encoding: 'hex',
  prefix: (given, options) => fillIn(templateOf(options).split('{body}')[0], given),
  suffix: (given, options) => fillIn(templateOf(options).split('{body}')[1], given),
  read(request, options) {
    const { timestamp_header, timestamp_label, id_header } = options;
    const list = requiredHeader(request, signatureHeader(options));
    return {
      // A header may hold several signatures and their labels, so each word of it is tried.
      signatures: list.split(/[\s,;]+/).map((word) => word.replace(SIGNATURE_LABEL, '')),
      timestamp: timestamp_header
        ? requiredHeader(request, timestamp_header.toLowerCase())
        : timestamp_label && timestampIn(list, timestamp_label),
      id: templateOf(options).includes('{id}')
        ? requiredHeader(request, id_header!.toLowerCase())
        : undefined,
    };
  },
  write(signature, webhook, options) {
    const { timestamp_header, timestamp_label } = options;
    return {
      [signatureHeader(options)]: timestamp_label
        ? `${timestamp_label}=${webhook.timestamp},v1=${signature}`
        : signature,
      ...(timestamp_header && { [timestamp_header.toLowerCase()]: webhook.timestamp }),
      ...identityHeaders(webhook, options),
    };
  },
  identify,
  sample,
});

function checkOptions(options: SourceOptions): void {
  const { timestamp_header, timestamp_label, id_header } = options;
  const template = templateOf(options);
  if (template.split('{body}').length !== 2 || /\{(?!(body|timestamp|id)\})\w+\}/.test(template)) {
    throw new Error('signed must hold {body} once, and may hold {timestamp} and {id}');
  }
  if (timestamp_header && timestamp_label)
    throw new Error('give timestamp_header or timestamp_label, not both');
  // Anyone could replace a timestamp that is not signed, so checking it would prove nothing.
  if (template.includes('{timestamp}') !== Boolean(timestamp_header ?? timestamp_label)) {
    throw new Error('{timestamp} in signed goes together with timestamp_header or timestamp_label');
  }
  if (template.includes('{id}') && !id_header) throw new Error('{id} in signed needs id_header');
}

function templateOf({ signed, timestamp_header, timestamp_label }: SourceOptions): string {
  return signed ?? ((timestamp_header ?? timestamp_label) ? '{timestamp}.{body}' : '{body}');
}

function fillIn(template: string, given: { id?: string; timestamp?: string }): string {
  return template.replace(/\{(id|timestamp)\}|\\n/g, (_, name?: 'id' | 'timestamp') =>
    name ? given[name]! : '\n',
  );
}

function timestampIn(list: string, label: string): string {
  const [timestamp] = labelled(list.replaceAll(';', ','), ',', `${label}=`);
  if (!timestamp) throw new WebhookRejection('malformed', `The signature's header has no ${label}=`);
  return timestamp;
}

function signatureHeader(options: SourceOptions): string {
  return options.header?.toLowerCase() ?? 'x-signature';
}
