import type { FastifyReply, FastifyRequest, HookHandlerDoneFunction } from 'fastify';

/** A Fastify hook that calls back, which spares each request a promise. */
export type Hook = (request: FastifyRequest, reply: FastifyReply, done: HookHandlerDoneFunction) => void;
