import {
  Activity,
  ArrowDownToLine,
  ArrowLeftRight,
  ArrowUpFromLine,
  Banknote,
  CircleAlert,
  CreditCard,
  Landmark,
  Layers,
  LogOut,
  type LucideIcon,
  MailX,
  Scale,
  ScrollText,
  Sigma,
} from 'lucide-preact';
import type { JSX } from 'preact';
import { Link, Route, Switch, useLocation } from 'wouter-preact';
import { isRefusal, storedKey, storeKey } from './api/http.js';
import { useCaller, useQueues } from './api/queries.js';
import type { Caller } from './api/types.js';
import { AccountsPage } from './pages/accounts.js';
import { AuditPage } from './pages/audit.js';
import { DeadLettersPage } from './pages/dead-letters.js';
import { DisputesPage } from './pages/disputes.js';
import { EndpointPage } from './pages/endpoint.js';
import { EndpointsPage } from './pages/endpoints.js';
import { ImportPage } from './pages/import.js';
import { MovementsPage } from './pages/movements.js';
import { OverviewPage } from './pages/overview.js';
import { PaymentPage } from './pages/payment.js';
import { PaymentsPage, ReviewPage } from './pages/payments.js';
import { PayoutPage, PayoutsPage } from './pages/payouts.js';
import { QueuesPage } from './pages/queues.js';
import { SignIn } from './pages/sign-in.js';
import { StatusBar } from './pages/status-bar.js';
import { TotalsPage } from './pages/totals.js';
import { WebhookPage, WebhooksPage } from './pages/webhooks.js';
import { useVisitLog } from './ui/address.js';
import { CurrentCaller } from './ui/caller.js';
import { Dialogs } from './ui/dialog.js';
import { compact } from './ui/format.js';
import { Empty, Skeleton, useLastError } from './ui/loaded.js';
import { Logo, Page } from './ui/page.js';
import { Toaster } from './ui/toast.js';
import { ZoneButton } from './ui/zone-button.js';

const SECTIONS: [href: string, label: string, icon: LucideIcon][] = [
  ['/', 'Overview', Activity],
  ['/payments', 'Payments', CreditCard],
  ['/review', 'Needs review', CircleAlert],
  ['/disputes', 'Disputes', Scale],
  ['/totals', 'Totals', Sigma],
  ['/movements', 'Movements', ArrowLeftRight],
  ['/payouts', 'Payouts', Banknote],
  ['/accounts', 'Accounts', Landmark],
  ['/queues', 'Queues', Layers],
  ['/dead-letters', 'Dead letters', MailX],
  ['/webhooks', 'Webhooks in', ArrowDownToLine],
  ['/endpoints', 'Webhooks out', ArrowUpFromLine],
  ['/audit', 'Audit', ScrollText],
];

export function App(): JSX.Element {
  const caller = useCaller();
  const error = useLastError(caller);
  useVisitLog();
  if (isRefusal(error) || caller.data?.role === 'app') return <SignIn />;
  // Until the first answer, a tab cannot know whether it needs a key, or what its key may do.
  if (!caller.data && !error) return <Skeleton />;
  return (
    <CurrentCaller.Provider value={caller.data}>
      <div class="shell">
        <Navigation caller={caller.data} />
        <main>
          <StatusBar />
          <Switch>
            <Route path="/" component={OverviewPage} />
            <Route path="/payments" component={PaymentsPage} />
            <Route
              path="/payments/import"
              component={caller.data?.role === 'admin' ? ImportPage : AdminsOnly}
            />
            <Route path="/payments/:id">{({ id }) => <PaymentPage key={id} id={id} />}</Route>
            <Route path="/review" component={ReviewPage} />
            <Route path="/totals" component={TotalsPage} />
            <Route path="/disputes" component={DisputesPage} />
            <Route path="/movements" component={MovementsPage} />
            <Route path="/payouts" component={PayoutsPage} />
            <Route path="/payouts/:id">{({ id }) => <PayoutPage key={id} id={id} />}</Route>
            <Route path="/accounts" component={AccountsPage} />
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
        <Dialogs />
        <Toaster />
      </div>
    </CurrentCaller.Provider>
  );
}

function AdminsOnly(): JSX.Element {
  return (
    <Page title="Not allowed">
      <Empty title="This page needs an admin's key" />
    </Page>
  );
}

function describeCaller({ name, role, may }: Caller): string {
  const changes = may.filter((each) => each !== 'all_payments' && each !== 'read_webhooks');
  if (changes.length === 0) return `Read-only, as ${name}`;
  return role === 'admin' ? `Admin, as ${name}` : `As ${name}, who may ${changes.join(', ')}`;
}

function Navigation({ caller }: { caller?: Caller }): JSX.Element {
  const dead = useQueues().data?.data.reduce((sum, queue) => sum + queue.dead, 0) ?? 0;
  const [current] = useLocation();
  const signOut = (): void => {
    storeKey(null);
    location.reload();
  };
  return (
    <header class="sidebar">
      <p class="brand">
        <Logo /> Paybelt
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
        {caller && storedKey() && <span>{describeCaller(caller)}</span>}
        <ZoneButton />
        {storedKey() && (
          <button onClick={signOut}>
            <LogOut size={14} /> Sign out
          </button>
        )}
      </div>
    </header>
  );
}
