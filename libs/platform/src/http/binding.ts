import { SettingError } from '../settings.js';

/** Blames the setting that kept a server from listening. */
export function explainBindError(portSetting: string): (error: NodeJS.ErrnoException) => never {
  return (error) => {
    if (error.syscall === undefined) throw error;
    const isPort = error.code === 'EADDRINUSE' || error.code === 'EACCES';
    throw new SettingError(isPort ? portSetting : 'HOST', error.message);
  };
}
