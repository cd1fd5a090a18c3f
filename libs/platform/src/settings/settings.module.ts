import {
  ConfigurableModuleBuilder,
  type ConfigurableModuleAsyncOptions,
  Global,
  Module,
  type OnModuleInit,
} from '@nestjs/common';
import { ConfigModule, registerAs } from '@nestjs/config';
import type { Schema } from '../database/index.js';
import { type Environment, loadSettings, Settings } from '../settings.js';
import { reportMisspeltSettings } from './misspellings.js';
import { HttpSettings, MonitoringSettings } from './platform-settings.js';
import { provideSettings } from './read-settings.js';

/** What `GatewayModule` and `ProcessorModule` both take. */
export interface PaybeltOptions {
  /** Settings under their documented names. They override the environment. */
  settings?: Record<string, string | number | boolean | undefined>;
  /** Reads only `settings`, and neither the environment nor `.env`. */
  ignoreEnvironment?: boolean;
  /** Entities and migrations of your own, in Paybelt's database. */
  schemas?: Schema[];
}

export type AsyncOptions<Options> = ConfigurableModuleAsyncOptions<Options, 'create'>;

/** The token of the options that `forRoot` or `forRootAsync` was given. */
export const PAYBELT_OPTIONS = Symbol('PAYBELT_OPTIONS');

const { ConfigurableModuleClass } = new ConfigurableModuleBuilder<PaybeltOptions>({
  optionsInjectionToken: PAYBELT_OPTIONS,
}).build();

// Read at injection, so it includes what an application's own ConfigModule has loaded.
const environment = registerAs('paybelt', () => loadSettings().env);

/** The settings that a module with these options runs on. */
export function settingsFor(
  { settings = {}, ignoreEnvironment }: PaybeltOptions,
  env?: Environment,
): Settings {
  const given = Object.entries(settings).filter(([, value]) => value !== undefined);
  return new Settings({
    ...(ignoreEnvironment ? {} : (env ?? environment())),
    ...Object.fromEntries(given.map(([name, value]) => [name, String(value)])),
  });
}

@Global()
@Module({
  imports: [ConfigModule.forFeature(environment)],
  providers: [
    { provide: Settings, inject: [PAYBELT_OPTIONS, environment.KEY], useFactory: settingsFor },
    provideSettings(HttpSettings),
    provideSettings(MonitoringSettings),
  ],
  exports: [PAYBELT_OPTIONS, Settings, HttpSettings, MonitoringSettings],
})
export class SettingsModule extends ConfigurableModuleClass implements OnModuleInit {
  constructor(private readonly settings: Settings) {
    super();
  }

  onModuleInit(): void {
    reportMisspeltSettings(this.settings);
  }
}
