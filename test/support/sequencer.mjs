import Sequencer from '@jest/test-sequencer';

/**
 * Packaging goes first. Its installs and builds take longest, and would starve the tests that watch a clock.
 * The rest keep Jest's order: the slowest of the last run first, or else the largest.
 */
export default class extends Sequencer {
  async sort(tests) {
    const isPackaging = ({ path }) => Number(path.includes('/test/packaging/'));
    return (await super.sort(tests)).sort((a, b) => isPackaging(b) - isPackaging(a));
  }
}
