// How long each app takes from its start to being ready, and from SIGTERM to its exit.
import { freePort } from '../../apps/cli/src/servers/free-port.js';
import { type PaybeltProcess, startGateway, startProcessor } from '../support/paybelt-process.js';
import type { Bench } from './harness.js';
import { checkStoredOnce, sendPayments, untilStored } from './payment-load.js';
import { migratedDatabase, startPeerApp } from './payment-stacks.js';

async function timed<Value>(work: () => Promise<Value>): Promise<[Value, number]> {
  const startedAt = performance.now();
  return [await work(), performance.now() - startedAt];
}

async function stop(app: PaybeltProcess) {
  const [{ code }, milliseconds] = await timed(() => app.stop());
  if (code !== 0) throw new Error(`The app did not stop cleanly:\n${app.output}`);
  return milliseconds;
}

export default async function (bench: Bench) {
  const { database, env } = await migratedDatabase({
    redis: await bench.redis(),
    mysql: await bench.mysql(),
  });

  async function paybelt() {
    await database.query('TRUNCATE payments');
    const [gateway, gatewayStart] = await timed(() => startGateway(env));
    bench.defer(() => gateway.kill());
    const [idle, processorStart] = await timed(() => startProcessor(env));
    const idleStop = await stop(idle);

    const load = { connections: 16, seconds: 60, batch: 100, limit: 500 };
    const { payments } = await sendPayments(gateway.url, load);
    const gatewayStop = await stop(gateway);
    const busy = await startProcessor(env);
    await untilStored(database, 1);
    const busyStop = await stop(busy);

    const successor = await startProcessor(env);
    bench.defer(() => successor.kill());
    await untilStored(database, payments);
    await checkStoredOnce(database, payments);
    await stop(successor);
    return { gatewayStart, processorStart, gatewayStop, idleStop, busyStop };
  }

  async function peerStart(app: string) {
    const settings = { ...env, PORT: String(await freePort()) };
    const [peer, milliseconds] = await timed(() => startPeerApp(bench, `payments-${app}`, settings));
    await peer.kill();
    return milliseconds;
  }

  const { ours, bullmq } = await bench.compare<string, Record<string, number>>({
    ours: paybelt,
    bullmq: async () => ({
      gatewayStart: await peerStart('gateway'),
      processorStart: await peerStart('worker'),
    }),
  });
  const names = {
    gatewayStart: 'Start of the gateway',
    processorStart: 'Start of the processor',
    gatewayStop: 'Stop of the gateway',
    idleStop: 'Stop of an idle processor',
    busyStop: 'Stop of a processor in a backlog',
  };
  for (const [key, name] of Object.entries(names)) {
    const peer = key in bullmq ? { name: 'BullMQ', value: bullmq[key] } : undefined;
    bench.report({ name, unit: 'ms', value: ours[key], peer });
  }
}
