/**
 * The names of the queues that were defined with `track`. A definition holds for its whole process, so a message is
 * tracked too if it is enqueued under the bare name, by a schedule or by the outbox.
 */
export const trackedQueues = new Set<string>();
