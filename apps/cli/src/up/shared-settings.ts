import { type Environment, loadSettings, Settings } from '#platform/settings';
import { DataDir } from './data-dir.js';

/** The user's settings and, where those are silent, the ones of the `up` that runs on DATA_DIR. */
export function settingsBesideUp(): Settings {
  const settings = loadSettings();
  return withDefaults(settings, new DataDir(settings).readState()?.running ?? {});
}

export function withDefaults(settings: Settings, defaults: Environment): Settings {
  const missing = Object.entries(defaults).filter(([name]) => settings.text(name) === undefined);
  return new Settings({ ...settings.env, ...Object.fromEntries(missing) });
}
