import fc from 'fast-check';
import { parseResponse } from './http-response.js';

const bytes = fc
  .array(fc.constantFrom('a', '\r\n', '0', '\xff', 'HTTP/1.1 200 OK'), { minLength: 1 })
  .map((parts) => parts.join(''));

it('finds the end of a response at its last byte, and never before', () => {
  const interim = fc.constantFrom(
    '',
    'HTTP/1.1 100 Continue\r\n\r\n',
    'HTTP/1.1 103 Hints\r\nContent-Length: 9\r\n\r\n',
  );
  const trailer = fc.constantFrom(undefined, '', 'Digest: 1\r\n');
  fc.assert(
    fc.property(interim, fc.array(bytes, { maxLength: 3 }), trailer, (before, chunks, trailers) => {
      const body = chunks.join('');
      const chunked = chunks.map((chunk) => `${chunk.length.toString(16)};a=b\r\n${chunk}\r\n`).join('');
      const rest =
        trailers === undefined
          ? `CONTENT-LENGTH:${body.length} \r\n\r\n${body}`
          : `Transfer-Encoding: chunked\r\n\r\n${chunked}0\r\n${trailers}\r\n`;
      const text = `${before}HTTP/1.1 503 No\r\nX-Content-Length: 1\r\nRetry-After: 7\r\n${rest}`;
      const whole = { statusCode: 503, retryAfter: '7', body, isComplete: true };
      expect(parseResponse(text)).toEqual({ ...whole, isReusable: true });
      expect(parseResponse(`${text}H`)).toEqual({ ...whole, isReusable: false });
      const starts = [...text].map((_, length) => parseResponse(text.slice(0, length)));
      expect(starts.filter((start) => start === 'malformed' || start?.isComplete)).toEqual([]);
    }),
    { seed: 1 },
  );
});

it.each([
  ['HTTP/1.1 204\r\nContent-Length: 5\r\n\r\n', true, true],
  ['HTTP/1.1 200 OK\nContent-Length: 0\n\n', true, true],
  ['HTTP/1.0 200 OK\r\nContent-Length: 0\r\n\r\n', true, false],
  ['HTTP/1.1 200 OK\r\nConnection: Close\r\nContent-Length: 0\r\n\r\n', true, false],
  ['HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\nzz\r\n', true, false],
  ['HTTP/1.1 200 OK\r\n\r\nuntil the close', false, false],
  ['HTTP/1.1 200 OK\r\nContent-Length: 0\r\nContent-Length: 1\r\n\r\n', false, false],
])('reads %j', (text, isComplete, isReusable) =>
  expect(parseResponse(text)).toMatchObject({ isComplete, isReusable }),
);

it('refuses what is not HTTP', () => expect(parseResponse('220 mail ready\r\n\r\n')).toBe('malformed'));
