import type { JSX } from 'preact';
import { useEffect, useRef, useState } from 'preact/hooks';
import { get, isRefusal, storeKey } from '../api/http.js';
import { queryClient } from '../api/queries.js';
import type { Caller } from '../api/types.js';
import { Field, submitted } from '../ui/form.js';
import { Logo } from '../ui/page.js';

export function SignIn(): JSX.Element {
  const [complaint, setComplaint] = useState('');
  const input = useRef<HTMLInputElement>(null);
  useEffect(() => input.current?.focus(), []);

  async function signIn(key: string): Promise<void> {
    storeKey(key);
    // Any failure but a refusal is an outage, which the operator has come to look into.
    const isRefused = await get<Caller>('/client').then(({ role }) => role === 'app', isRefusal);
    if (isRefused) {
      storeKey(null);
      return setComplaint('That is not the key of an admin or a viewer.');
    }
    await queryClient.invalidateQueries();
  }

  return (
    <main class="sign-in">
      <form class="card" onSubmit={(event) => signIn(submitted(event).key)}>
        <h1 class="brand">
          <Logo /> Paybelt
        </h1>
        <Field label="Key">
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
        <p class="muted">The key of an admin or a viewer. It is kept until you close this tab.</p>
      </form>
    </main>
  );
}
