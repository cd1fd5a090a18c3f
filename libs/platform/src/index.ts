export * from '#queue';
export { AuditEntry, auditIdPrefix } from './audit/audit-schema.js';
export { BackgroundTask, type PassResult } from './background/background-task.js';
export { BackgroundTasks } from './background/background-tasks.js';
export { Clock } from './background/clock.js';
export { FailingTasks } from './background/failing-tasks.js';
export { settle, type SettleOptions } from './background/settle.js';
export { StatusChecks, type SystemProblem } from './monitoring/status-checks.js';
export { freeBuffers } from './buffers.js';
export { collectAllGarbage } from './garbage.js';
export { explainBindError } from './http/binding.js';
export { Problem } from './http/problem.js';
export * from './errors.js';
export * from './http/access.js';
export { BodyError, type BodyLimits, BodyMemory, BodyReader } from './http/body-reader.js';
export { ByteBudget } from './http/byte-budget.js';
export * from './http/keyset.js';
export * from './http/paging.js';
export { publicPath } from './http/public-path.js';
export { RawBody } from './http/route-config.js';
export { DtoPipe } from './input/dto.pipe.js';
export { Satisfies } from './input/satisfies.js';
export { JsonError, parseJson } from './input/parse-json.js';
export { FastValidation, isJsonObject, NestedArray, validateDto } from './input/validate-dto.js';
export { JsonLogger } from './logging/json-logger.js';
export { isLoopback } from './loopback.js';
export { DURATION_BUCKETS, Metrics } from './monitoring/metrics.js';
export { MonitoringServer } from './monitoring/monitoring-server.js';
export { Readiness, type ReadinessReport } from './monitoring/readiness.js';
export { PlatformModule } from './platform.module.js';
export { queueConnection, stopIfRefused } from './queue/connection.js';
export { statsOfAllQueues } from './queue/queue-gauges.js';
export { type RunningApp, runUntilSignal } from './run-until-signal.js';
export * from './settings.js';
export { reportMisspeltSettings, reportUnknownMembers } from './settings/misspellings.js';
export { provideSettings, readSettings } from './settings/read-settings.js';
export { HttpSettings, MonitoringSettings } from './settings/platform-settings.js';
export {
  type AsyncOptions,
  PAYBELT_OPTIONS,
  type PaybeltOptions,
  settingsFor,
} from './settings/settings.module.js';
export * from './time/parse-time.js';
export * from './time/period.js';
export { Tracing } from './tracing/tracing.js';
export * from './database/index.js';
