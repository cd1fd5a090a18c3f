import type { JSX } from 'preact';
import { useRef, useState } from 'preact/hooks';
import { showDialog } from './dialog.js';
import { Code } from './page.js';

export function showSecret(secret: string): void {
  showDialog('Copy the signing secret', (close) => <Secret secret={secret} close={close} />, {
    isPinned: true,
  });
}

function Secret({ secret, close }: { secret: string; close: () => void }): JSX.Element {
  const box = useRef<HTMLDivElement>(null);
  const [result, setResult] = useState('');
  const copy = async (): Promise<void> => {
    getSelection()?.selectAllChildren(box.current!);
    try {
      await navigator.clipboard.writeText(secret);
      setResult('Copied.');
    } catch {
      // Browsers give the clipboard only to pages on HTTPS or localhost.
      setResult('The browser did not allow it. The secret is selected, so copy it by hand.');
    }
  };
  return (
    <>
      <p>The receiver verifies deliveries with it. It is not shown again.</p>
      <div ref={box}>
        <Code label="Secret" text={secret} />
      </div>
      <p role="status">{result}</p>
      <div class="actions">
        <button onClick={close}>Done</button>
        <button class="primary" onClick={copy}>
          Copy
        </button>
      </div>
    </>
  );
}
