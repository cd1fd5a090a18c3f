import { Injectable } from '@nestjs/common';
import { lastValueFrom } from 'rxjs';
import {
  Clock,
  Database,
  freeBuffers,
  RedisQueueClient,
  ReplyTimeoutError,
  TooLargeError,
  UnavailableError,
} from '#platform';
import { ConventionSettled } from './convention.js';
import { type CsvTable, openCsv } from './csv-records.js';
import { DateReader } from './date-reader.js';
import { FileCheck } from './file-check.js';
import type { ImportOptions } from './import-options.js';
import { IMPORTS_QUEUE } from './import-queue.js';
import type { ImportProgress, ImportReport } from './import-report.js';
import { MoneyReader } from './money-reader.js';
import type { FileContext } from './row-reader.js';
import { Spool } from './spool.js';

const LARGEST_FILE_BYTES = 2 ** 30;
/** The header is looked for in the first chunk of a file. */
const FIRST_CHUNK_BYTES = 65_536;
/** The gateway answers other requests between two chunks, and the rows of small ones are collected as garbage sooner. */
const CHUNK_BYTES = 24_576;
/** A batch is closed once it has this size, which is about 2,000 usual rows. */
const BATCH_BYTES = 200_000;
/** A live payment waits behind no more than these, and Redis never holds more of a file. */
const BATCHES_UNDER_WAY = 3;

export interface ImportJob {
  file: Spool;
  options: ImportOptions;
  /** The client that new payments belong to. */
  client: string;
  /** Stops the import. What has been stored stays. */
  signal: AbortSignal;
  onProgress?: (progress: ImportProgress) => void;
}

/** The new payments of a checked file, in batches. */
interface Prepared {
  report: ImportReport;
  spool: Spool;
  batches: { bytes: number; rows: number }[];
}

/** Checks a whole file first, and only then has the processors store its new payments. */
@Injectable()
export class PaymentImporter {
  constructor(
    private readonly database: Database,
    private readonly queue: RedisQueueClient,
    private readonly clock: Clock,
  ) {}

  /** Keeps an upload on disk, since it may have to be read twice. The caller closes it. */
  async receive(upload: AsyncIterable<Buffer>, declaredBytes = 0): Promise<Spool> {
    const file = await Spool.create();
    try {
      for await (const chunk of upload) {
        if (Math.max(declaredBytes, file.size + chunk.length) > LARGEST_FILE_BYTES) {
          throw new TooLargeError('A file can have 1 GiB: split this one by date');
        }
        await file.append(chunk);
        freeBuffers([chunk]);
      }
      return file;
    } catch (error) {
      await file.close();
      throw error;
    }
  }

  async import(job: ImportJob): Promise<ImportReport> {
    const { options, client } = job;
    const dates = new DateReader(options, this.clock.now());
    const prepared = await this.check(job, { options, client, dates, money: new MoneyReader(options) });
    const { report, spool } = prepared;
    try {
      report.dry_run = job.options.dry_run ?? false;
      if (!report.dry_run && report.errors.length === 0) await this.store(prepared, job);
      return report;
    } finally {
      await spool.close();
    }
  }

  private async check(job: ImportJob, context: FileContext): Promise<Prepared> {
    const { file, options, signal, onProgress } = job;
    const check = new FileCheck(this.database, context);
    const open = (): Promise<CsvTable> => openCsv(file.chunks(FIRST_CHUNK_BYTES, CHUNK_BYTES), options);
    const prepared: Prepared = { report: check.report, spool: await Spool.create(), batches: [] };
    try {
      for await (const batch of check.newPayments(open, file.size / FIRST_CHUNK_BYTES)) {
        signal.throwIfAborted();
        onProgress?.({ phase: 'checking', done: check.rowsRead, total: null });
        if (batch.length === 0 || options.dry_run || check.report.errors.length > 0) continue;
        const bytes = await prepared.spool.append(batch.join(''));
        const { batches } = prepared;
        if ((batches.at(-1)?.bytes ?? Infinity) >= BATCH_BYTES) batches.push({ bytes: 0, rows: 0 });
        batches.at(-1)!.bytes += bytes;
        batches.at(-1)!.rows += batch.length;
      }
      return prepared;
    } catch (error) {
      await prepared.spool.close();
      if (error instanceof ConventionSettled) return this.check(job, context);
      throw error;
    }
  }

  private async store(
    { report, spool, batches }: Prepared,
    { signal, onProgress }: ImportJob,
  ): Promise<void> {
    const progress: ImportProgress = { phase: 'importing', done: 0, total: report.imported };
    const underWay: Promise<void>[] = [];
    const send = async (batch: Buffer, rows: number): Promise<void> => {
      const { stored, repeated } = await lastValueFrom(this.queue.send(IMPORTS_QUEUE, batch));
      report.imported += stored;
      report.already_there += repeated;
      progress.done += rows;
      onProgress?.(progress);
    };
    const expected = report.imported + report.already_there;
    report.imported = 0;
    try {
      let position = 0;
      for (const { bytes, rows } of batches) {
        if (underWay.length === BATCHES_UNDER_WAY) await underWay.shift();
        signal.throwIfAborted();
        const sent = send(await spool.read(position, bytes), rows);
        sent.catch(() => undefined);
        underWay.push(sent);
        position += bytes;
      }
      await Promise.all(underWay);
    } catch (error) {
      await Promise.allSettled(underWay);
      throw interruption(error, progress);
    }
    const rejected = expected - report.imported - report.already_there;
    if (rejected > 0)
      report.notes.push(`${rejected} rows were rejected, as other payments took their keys meanwhile.`);
  }
}

function interruption(cause: unknown, { done, total }: ImportProgress): UnavailableError {
  const reason = cause instanceof ReplyTimeoutError ? 'no processor answered' : (cause as Error).message;
  const detail = `The import stopped with at least ${done} of ${total} new payments stored (${reason}).`;
  return new UnavailableError(`${detail} Import the file again to add the rest.`, {
    cause,
    quotesInput: true,
  });
}
