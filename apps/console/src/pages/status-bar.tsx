import { CircleCheck, LoaderCircle, TriangleAlert } from 'lucide-preact';
import type { JSX } from 'preact';
import { change } from '../api/http.js';
import { LIVE_MS, useGet } from '../api/queries.js';
import type { SystemStatus } from '../api/types.js';
import { Action } from '../ui/action.js';
import { plural } from '../ui/format.js';
import { useLastError } from '../ui/loaded.js';
import type { Tone } from '../ui/page.js';

type Line = { summary: string; detail: string };

/** What is wrong now, at the top of every page. It is there when all is well too, so that the page holds still. */
export function StatusBar(): JSX.Element {
  const query = useGet<SystemStatus>('/admin/status', LIVE_MS);
  const [tone, lines] = describe(query.data, useLastError(query));
  const Icon = { good: CircleCheck, plain: LoaderCircle }[tone as string] ?? TriangleAlert;
  const dismiss = (): Promise<string> =>
    change('DELETE', '/admin/payments/restore-notice').then(() => 'Dismissed the notice');
  return (
    <section class={`notice status-bar ${tone}`} aria-label="System status">
      <Icon size={18} />
      <div>
        {lines.map(({ summary, detail }, index) => (
          <p key={index}>
            <strong role="status">{summary}</strong> {detail}
          </p>
        ))}
      </div>
      {query.data?.problems.some(({ kind }) => kind === 'mysql_went_back') && (
        <Action label="Dismiss" ask="Dismiss the notice that MySQL went back?" run={dismiss}>
          <p>Do so once the missing payments have been sent again or reconciled.</p>
        </Action>
      )}
    </section>
  );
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
