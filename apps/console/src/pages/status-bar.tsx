import { CircleCheck, LoaderCircle, TriangleAlert } from 'lucide-preact';
import type { JSX } from 'preact';
import { Link } from 'wouter-preact';
import { LIVE_MS, useGet } from '../api/queries.js';
import type { SystemStatus } from '../api/types.js';
import { plural } from '../ui/format.js';
import { useLastError } from '../ui/loaded.js';
import type { Tone } from '../ui/page.js';

type Line = { kind?: string; summary: string; detail: string };

/** The page on which each kind of problem is dealt with. */
const PAGES: [href: string, label: string, kinds: string[]][] = [
  ['/review', 'Needs review', ['needs_review', 'suspect_period', 'mysql_went_back']],
  ['/queues', 'Queues', ['paused', 'no_consumer', 'behind', 'consumer_frozen']],
  ['/dead-letters', 'Dead letters', ['dead_letters']],
  ['/endpoints', 'Webhooks out', ['endpoint_disabled', 'endpoint_failing', 'deliveries_overdue']],
];

/** What is wrong now, at the top of every page. It is there when all is well too, so that the page holds still. */
export function StatusBar(): JSX.Element {
  const query = useGet<SystemStatus>('/admin/status', LIVE_MS);
  const [tone, lines] = describe(query.data, useLastError(query));
  const Icon = { good: CircleCheck, plain: LoaderCircle }[tone as string] ?? TriangleAlert;
  return (
    <section class={`notice status-bar ${tone}`} aria-label="System status">
      <Icon size={18} />
      <div>
        {lines.map(({ kind, summary, detail }, index) => (
          <p key={index}>
            <strong role="status">{summary}</strong> {detail} <PageLink kind={kind} />
          </p>
        ))}
      </div>
    </section>
  );
}

function PageLink({ kind = '' }: { kind?: string }): JSX.Element | null {
  const page = PAGES.find(([, , kinds]) => kinds.includes(kind));
  return page ? <Link href={page[0]}>Open {page[1]}</Link> : null;
}

function describe(status: SystemStatus | undefined, error: Error | null): [Tone, Line[]] {
  if (error) return ['bad', [{ summary: `${error.message}.`, detail: 'The state of Paybelt is not known.' }]];
  if (!status) return ['plain', [{ summary: 'Checking…', detail: '' }]];
  const { problems, processors } = status;
  if (problems.length > 0) return [problems[0].severity === 'critical' ? 'bad' : 'warn', problems];
  return [
    'good',
    [{ summary: 'Keeping up.', detail: `Redis, MySQL and ${plural(processors, 'processor')} are up.` }],
  ];
}
