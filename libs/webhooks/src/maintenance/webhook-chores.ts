import { Injectable } from '@nestjs/common';
import { BackgroundTasks } from '#platform';
import { EndpointReader } from '../endpoints/endpoint-reader.js';
import { EndpointSecrets } from '../endpoints/endpoint-secrets.js';
import { Replayer, type ReplayState } from '../operator/replayer.js';
import { TaskList } from '../storage/task-list.js';

const RESEAL_EVERY_MS = 60_000;

/** Finishes in a processor what an operator has begun: a long replay, or a change of `SECRETS_KEY`. */
@Injectable()
export class WebhookChores {
  constructor(
    background: BackgroundTasks,
    tasks: TaskList,
    replayer: Replayer,
    endpoints: EndpointReader,
    secrets: EndpointSecrets,
  ) {
    tasks.workOn('replay', async (state: ReplayState) => (await replayer.step(state)).next);
    const reseal = async (): Promise<void> => {
      for (const endpoint of await endpoints.all()) await secrets.reseal(endpoint);
    };
    background.add("encrypt endpoints' secrets with the current key", reseal, { everyMs: RESEAL_EVERY_MS });
  }
}
