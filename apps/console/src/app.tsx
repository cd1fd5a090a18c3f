import {
  Activity,
  ArrowDownToLine,
  ArrowUpFromLine,
  CircleAlert,
  CreditCard,
  Layers,
  LogOut,
  type LucideIcon,
  MailX,
  ScrollText,
  Sigma,
} from 'lucide-preact';
import type { JSX } from 'preact';
import { Link, Route, Switch, useLocation } from 'wouter-preact';
import { isRefusal, storedKey, storeKey } from './api/http.js';
import { useQueues } from './api/queries.js';
import { AuditPage } from './pages/audit.js';
import { DeadLettersPage } from './pages/dead-letters.js';
import { EndpointPage } from './pages/endpoint.js';
import { EndpointsPage } from './pages/endpoints.js';
import { OverviewPage } from './pages/overview.js';
import { PaymentPage } from './pages/payment.js';
import { PaymentsPage, ReviewPage } from './pages/payments.js';
import { useQueueHistory } from './pages/queue-history.js';
import { QueuesPage } from './pages/queues.js';
import { SignIn } from './pages/sign-in.js';
import { TotalsPage } from './pages/totals.js';
import { WebhookPage, WebhooksPage } from './pages/webhooks.js';
import { compact } from './ui/format.js';
import { Empty, Skeleton, useLastError } from './ui/loaded.js';
import { Page } from './ui/page.js';
import { Toaster } from './ui/toast.js';

const SECTIONS: [href: string, label: string, icon: LucideIcon][] = [
  ['/', 'Overview', Activity],
  ['/payments', 'Payments', CreditCard],
  ['/review', 'Needs review', CircleAlert],
  ['/totals', 'Totals', Sigma],
  ['/queues', 'Queues', Layers],
  ['/dead-letters', 'Dead letters', MailX],
  ['/webhooks', 'Webhooks in', ArrowDownToLine],
  ['/endpoints', 'Webhooks out', ArrowUpFromLine],
  ['/audit', 'Audit', ScrollText],
];

export function App(): JSX.Element {
  const queues = useQueues();
  const error = useLastError(queues);
  // Kept here, so that the charts go on while another page is open.
  const history = useQueueHistory(queues);
  if (isRefusal(error)) return <SignIn />;
  // Until the first answer, a tab without a key cannot know whether it needs one.
  if (!storedKey() && !queues.data && !error) return <Skeleton />;
  return (
    <div class="shell">
      <Navigation dead={queues.data?.data.reduce((sum, { dead }) => sum + dead, 0) ?? 0} />
      <main>
        <Switch>
          <Route path="/">{() => <OverviewPage history={history} />}</Route>
          <Route path="/payments" component={PaymentsPage} />
          <Route path="/payments/:id">{({ id }) => <PaymentPage key={id} id={id} />}</Route>
          <Route path="/review" component={ReviewPage} />
          <Route path="/totals" component={TotalsPage} />
          <Route path="/queues" component={QueuesPage} />
          <Route path="/dead-letters" component={DeadLettersPage} />
          <Route path="/webhooks" component={WebhooksPage} />
          <Route path="/webhooks/:id">{({ id }) => <WebhookPage key={id} id={id} />}</Route>
          <Route path="/endpoints" component={EndpointsPage} />
          <Route path="/endpoints/:id">{({ id }) => <EndpointPage key={id} id={id} />}</Route>
          <Route path="/audit" component={AuditPage} />
          <Route>
            <Page title="Not found">
              <Empty title="The console has no such page" />
            </Page>
          </Route>
        </Switch>
      </main>
      <Toaster />
    </div>
  );
}

function Navigation({ dead }: { dead: number }): JSX.Element {
  const [current] = useLocation();
  const signOut = (): void => {
    storeKey(null);
    location.reload();
  };
  return (
    <header class="sidebar">
      <p class="brand">
        <img src="/console/icon.svg" alt="" /> Paybelt
      </p>
      <nav aria-label="Sections">
        {SECTIONS.map(([href, label, Icon]) => (
          <Link key={href} href={href} aria-current={href === `/${current.split('/')[1]}` && 'page'}>
            <Icon size={17} /> {label}
            {href === '/dead-letters' && dead > 0 && <span class="tally">{compact(dead)}</span>}
          </Link>
        ))}
      </nav>
      <div class="session">
        <span>Times are UTC</span>
        {storedKey() && (
          <button onClick={signOut}>
            <LogOut size={14} /> Sign out
          </button>
        )}
      </div>
    </header>
  );
}
