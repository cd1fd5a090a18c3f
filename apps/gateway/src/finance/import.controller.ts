import { PassThrough } from 'node:stream';
import { HttpCode, Logger, Post, Query, Res, StreamableFile } from '@nestjs/common';
import {
  ApiBody,
  ApiConsumes,
  ApiOkResponse,
  ApiOperation,
  ApiResponse,
  getSchemaPath,
  ApiExtraModels,
} from '@nestjs/swagger';
import type { FastifyReply } from 'fastify';
import { ImportOptions, type ImportProgress, ImportReport, PaymentImporter } from '#payments';
import {
  AdminController,
  type ApiClient,
  CurrentClient,
  DependencyDownError,
  noteInAudit,
  PaybeltError,
  RawBody,
} from '#platform';

const NDJSON = 'application/x-ndjson';
const PROGRESS_EVERY_MS = 500;

type Run = (onProgress?: (progress: ImportProgress) => void) => Promise<ImportReport>;

@AdminController('payments')
export class ImportController {
  private readonly logger = new Logger(ImportController.name);

  constructor(private readonly importer: PaymentImporter) {}

  @Post('import')
  @HttpCode(200)
  @RawBody()
  @ApiOperation({ summary: 'Import payments from a CSV file, or preview that' })
  @ApiConsumes('text/csv')
  @ApiBody({ schema: { type: 'string', format: 'binary' } })
  @ApiExtraModels(ImportReport)
  @ApiOkResponse({
    description: `With \`Accept: ${NDJSON}\`, lines of \`{"progress"}\` and then one of \`{"result"}\` or \`{"error"}\``,
    content: {
      'application/json': { schema: { $ref: getSchemaPath(ImportReport) } },
      [NDJSON]: { schema: { type: 'string' } },
    },
  })
  @ApiResponse({ status: 413, description: 'The file has more than 1 GiB' })
  async import(
    @Query() options: ImportOptions,
    @CurrentClient() client: ApiClient,
    @Res({ passthrough: true }) reply: FastifyReply,
  ): Promise<ImportReport | StreamableFile> {
    const { raw: request } = reply.request;
    const callerGone = new AbortController();
    reply.raw.once('close', () => callerGone.abort(new PaybeltError('The caller has gone')));
    // The request outlives an error, so that the error can still be answered.
    const upload = request.iterator({ destroyOnReturn: false });
    const file = await this.importer.receive(upload, Number(request.headers['content-length'] ?? 0));
    const run: Run = (onProgress) =>
      this.importer
        .import({ file, options, client: client.name, signal: callerGone.signal, onProgress })
        .then((report) => {
          if (!report.dry_run)
            noteInAudit(reply.request, { imported: report.imported, skipped: report.skipped });
          return report;
        })
        .finally(() => file.close());
    if (!request.headers.accept?.includes(NDJSON)) return run();
    // This asks nginx to pass each line on at once.
    reply.header('x-accel-buffering', 'no');
    return new StreamableFile(this.withProgress(run), { type: NDJSON });
  }

  /** The lines come at a steady pace, which also keeps proxies from closing a connection that seems idle. */
  private withProgress(run: Run): PassThrough {
    const lines = new PassThrough();
    const write = (line: object): boolean => lines.write(`${JSON.stringify(line)}\n`);
    let progress: ImportProgress = { phase: 'checking', done: 0, total: null };
    const timer = setInterval(() => write({ progress }), PROGRESS_EVERY_MS);
    void run((latest) => (progress = latest))
      .then(
        (result) => write({ result }),
        (error: unknown) => write({ error: this.describe(error) }),
      )
      .finally(() => {
        clearInterval(timer);
        lines.end();
      });
    return lines;
  }

  private describe(error: unknown): string {
    if (error instanceof PaybeltError || error instanceof DependencyDownError) return error.message;
    this.logger.error('An import failed', { error });
    return "The import failed: see the gateway's log";
  }
}
