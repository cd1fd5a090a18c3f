// The entry point of the processes that `up` starts. No public command can run a gateway without keys.
import { runGateway, runProcessor } from '../commands/replica.js';

const [name, mode] = process.argv.slice(2);
const run = name === 'gateway' ? runGateway : runProcessor;
await run({ keyless: mode === 'keyless', onStarted: () => process.send?.('started') });
