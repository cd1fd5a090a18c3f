import { setTimeout as sleep } from 'node:timers/promises';
import { Agent, request } from 'undici';

const RETRY_DELAYS_MS = [0, 1_000, 5_000, 30_000];

/** Sends a simulator's webhooks, and tries again while the receiver is away. */
export class EventSender {
  private readonly dispatcher = new Agent({ connections: 16, headersTimeout: 10_000 });

  constructor(
    private readonly url: string,
    /** Gives the headers that sign a body. */
    private readonly sign: (body: string) => Record<string, string>,
  ) {}

  send(event: object): void {
    void this.deliver(JSON.stringify(event));
  }

  close(): Promise<void> {
    return this.dispatcher.destroy();
  }

  private async deliver(body: string): Promise<void> {
    for (const delay of RETRY_DELAYS_MS) {
      await sleep(delay, undefined, { ref: false });
      if (this.dispatcher.destroyed || (await this.post(body).catch(() => false))) return;
    }
  }

  private async post(body: string): Promise<boolean> {
    const headers = { 'content-type': 'application/json', ...this.sign(body) };
    const response = await request(this.url, { method: 'POST', headers, body, dispatcher: this.dispatcher });
    await response.body.dump();
    return response.statusCode < 300;
  }
}
