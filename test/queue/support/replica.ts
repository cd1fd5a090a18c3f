// A replica of the transport's engine alone, which starts in a fraction of the time that Nest takes.
import { Engine } from '../../../libs/queue/src/engine/engine.js';
import { resolveListenerOptions } from '../../../libs/queue/src/engine/listener-options.js';
import { Worker } from '../../../libs/queue/src/engine/worker.js';
import { listener, perform, queues, say, server, type Task } from './replica-tasks.js';

const worker = new Worker(new Engine({ ...server, whenFull: 'overflow' }), server);
worker.on('trouble', ({ message }) => say(message));
await worker.start(
  [queues].flat().map((name: string) => ({
    name,
    settings: resolveListenerOptions(name, listener),
    async handle(call) {
      for (const { data } of call.deliveries) await perform(data as Task, call);
    },
  })),
);
say('listening');
