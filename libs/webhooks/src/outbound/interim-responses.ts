import type { Socket } from 'node:net';

const STATUS_LENGTH = 'HTTP/1.1 100'.length;
const INTERIM_STATUS = /^HTTP\/1\.[01] 1/;
const LONGEST_HEAD_BYTES = 16_384;

/**
 * Hides `1xx` responses from undici, which hangs up on a `100 Continue` that it did not ask for. RFC 9110,
 * section 15.2, says that a client must accept them. Each connection has one request at a time.
 */
export function skipInterimResponses(socket: Socket): void {
  const [read, write] = [socket.read.bind(socket), socket.write.bind(socket)];
  let awaitsStatus = false;
  let unread: Buffer | undefined;

  socket.write = (...args: unknown[]) => {
    awaitsStatus = true;
    return write(...(args as Parameters<typeof write>));
  };

  socket.read = (size?: number): Buffer | null => {
    const chunk = read(size) as Buffer | null;
    if (!awaitsStatus || !chunk) return chunk;
    let bytes = unread ? Buffer.concat([unread, chunk]) : chunk;
    unread = undefined;
    while (bytes.length < STATUS_LENGTH || INTERIM_STATUS.test(bytes.toString('latin1', 0, STATUS_LENGTH))) {
      const end = bytes.indexOf('\r\n\r\n');
      if (end >= 0) bytes = bytes.subarray(end + 4);
      else if (bytes.length > LONGEST_HEAD_BYTES) break;
      else {
        unread = bytes;
        return null;
      }
    }
    awaitsStatus = false;
    return bytes;
  };
}
