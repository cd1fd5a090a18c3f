import type { ListedMessage, ListedState, QueueInspector } from '#platform';

const PAGE_SIZE = 1000;

/** Goes through the messages of a queue, one state after another, and through about `most` of each state. */
export async function* messagesIn(
  inspector: QueueInspector,
  queue: string,
  states: ListedState[],
  most = Infinity,
): AsyncGenerator<ListedMessage> {
  for (const state of states) {
    let cursor: string | null = null;
    for (let seen = 0; seen === 0 || (cursor !== null && seen < most); seen += PAGE_SIZE) {
      const page = await inspector.list(queue, { state, cursor, limit: PAGE_SIZE });
      yield* page.messages;
      cursor = page.nextCursor;
    }
  }
}
