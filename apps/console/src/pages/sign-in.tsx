import type { JSX } from 'preact';
import { useEffect, useRef, useState } from 'preact/hooks';
import { call, isRefusal, storeKey } from '../api/http.js';
import { queryClient } from '../api/queries.js';
import { Field, submitted } from '../ui/action.js';

export function SignIn(): JSX.Element {
  const [complaint, setComplaint] = useState('');
  const input = useRef<HTMLInputElement>(null);
  useEffect(() => input.current?.focus(), []);

  async function signIn(key: string): Promise<void> {
    storeKey(key);
    try {
      await call('GET', '/admin/queues');
    } catch (error) {
      // Any other failure is an outage, which the operator has come to look into.
      if (isRefusal(error)) {
        storeKey(null);
        return setComplaint('That is not an admin key.');
      }
    }
    await queryClient.invalidateQueries();
  }

  return (
    <main class="sign-in">
      <form class="card" onSubmit={(event) => signIn(submitted(event).key)}>
        <h1 class="brand">
          <img src="/console/icon.svg" alt="" /> Paybelt
        </h1>
        <Field label="Admin key">
          <input
            ref={input}
            name="key"
            type="password"
            required
            pattern="\s*[!-~]+\s*"
            autocomplete="current-password"
          />
        </Field>
        {complaint && (
          <p class="notice bad" role="alert">
            {complaint}
          </p>
        )}
        <button class="primary">Sign in</button>
        <p class="muted">One of the gateway's ADMIN_KEYS. It is kept until you close this tab.</p>
      </form>
    </main>
  );
}
