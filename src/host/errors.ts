import { getSystemErrorMap } from 'node:util';
import { LimitError, ScoriaError } from '../base/errors.js';

/** Runs `work`, and turns a failed system call into one line: "cannot `action`: reason". */
export function attempt<T>(action: string, work: () => T): T {
  try {
    return work();
  } catch (error) {
    const { code, errno } = error as NodeJS.ErrnoException;
    if (code === 'ERR_FS_FILE_TOO_LARGE') throw new LimitError(`cannot ${action}: it is larger than 2 GiB`);
    if (errno === undefined) throw error;
    if (/^read (https?|hf):\//.test(action))
      throw new ScoriaError(`cannot ${action}: it is a URL, so download the file first`);
    const reason = code === 'EISDIR' ? 'it is a folder' : (getSystemErrorMap().get(errno)?.[1] ?? code);
    throw new ScoriaError(`cannot ${action}: ${reason}`);
  }
}

/** Runs `work`, and puts `subject` (a path, say) before the message of any `ScoriaError`, keeping its class. */
export function concerning<T>(subject: string, work: () => T): T {
  try {
    return work();
  } catch (error) {
    throw named(subject, error);
  }
}

export async function concerningAsync<T>(subject: string, work: () => Promise<T>): Promise<T> {
  try {
    return await work();
  } catch (error) {
    throw named(subject, error);
  }
}

function named(subject: string, error: unknown): unknown {
  if (error instanceof ScoriaError) error.message = `${subject}: ${error.message}`;
  return error;
}
