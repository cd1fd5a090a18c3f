import { Controller } from '@nestjs/common';
import { IMPORTS_QUEUE, ImportWriter, type StoredBatch } from '#payments';
import { OnQueue } from '#platform';

@Controller()
export class ImportsListener {
  constructor(private readonly writer: ImportWriter) {}

  // One batch is prepared while another is in MySQL.
  @OnQueue(IMPORTS_QUEUE, { concurrency: 2 })
  store(batch: Buffer): Promise<StoredBatch> {
    return this.writer.write(batch);
  }
}
