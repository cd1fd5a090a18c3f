import { runInContext } from 'node:vm';
import { TestEnvironment } from 'jest-environment-node';

// Not Date, performance or the timers, which fake timers replace.
const BUILT_INS =
  `Array ArrayBuffer BigInt Boolean Buffer Error Function JSON Map Math Number Object Promise Reflect
  RegExp Set String Symbol TypeError Uint8Array WeakMap WeakSet isFinite isNaN parseInt`.split(/\s+/);

export default class extends TestEnvironment {
  async setup() {
    await super.setup();
    this.global.cleanUps = { test_done: [], run_finish: [] };
    // Each read of a global in Jest's sandbox leaves JavaScript and passes a proxy. A constant of the same name is
    // found first. Jest's own `sandboxInjectedGlobals` fails on a module that declares one of these names itself.
    runInContext(`const { ${BUILT_INS} } = globalThis`, this.context);
  }

  /** Runs the clean-ups of use-servers.ts after all of a test's or a file's own hooks. */
  async handleTestEvent(event) {
    for (const cleanUp of this.global.cleanUps[event.name]?.splice(0).reverse() ?? []) await cleanUp();
  }
}
