import { Globe } from 'lucide-preact';
import type { JSX } from 'preact';
import { showDialog } from './dialog.js';
import { Field, submitted } from './form.js';
import { allZones, chooseZone, ZONE } from './zone.js';

export function ZoneButton(): JSX.Element {
  const ask = (): void =>
    showDialog('Time zone', (close) => (
      <form onSubmit={(event) => chooseZone(submitted(event).zone)}>
        <Field label="Show times and days in">
          <select name="zone">
            {allZones().map((zone) => (
              <option key={zone} selected={zone === ZONE}>
                {zone}
              </option>
            ))}
          </select>
        </Field>
        <div class="actions">
          <button type="button" onClick={close}>
            Go back
          </button>
          <button class="primary">Save</button>
        </div>
      </form>
    ));
  return (
    <button onClick={ask} aria-label={`Time zone: ${ZONE}`}>
      <Globe size={14} /> {ZONE}
    </button>
  );
}
