import { hmacScheme } from 'paybelt';

/** For a sender that puts the HMAC-SHA256 of the body in a header. `WEBHOOK_SOURCE_STORE=till:SECRET` uses it. */
export const tillScheme = hmacScheme({
  name: 'till',
  encoding: 'hex',
  read: ({ headers }) => ({ signatures: [String(headers['till-signature'])] }),
  write: (signature) => ({ 'till-signature': signature }),
  identify: ({ body }) => {
    const { id, type } = JSON.parse(body.toString()) as { id?: string; type?: string };
    return { id, type };
  },
});
