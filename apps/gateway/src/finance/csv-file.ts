import { once } from 'node:events';
import { Readable } from 'node:stream';
import { StreamableFile } from '@nestjs/common';
import { ApiOkResponse } from '@nestjs/swagger';

export function ApiCsvResponse(): MethodDecorator {
  return ApiOkResponse({ content: { 'text/csv': { schema: { type: 'string' } } } });
}

/** An error before the first byte can still be an answer of its own. A later one cuts the download short. */
export async function csvFile(name: string, chunks: AsyncIterable<string>): Promise<StreamableFile> {
  const csv = Readable.from(chunks, { objectMode: false });
  await once(csv, 'readable');
  return new StreamableFile(csv, {
    type: 'text/csv; charset=utf-8',
    disposition: `attachment; filename="${name}"`,
  });
}
