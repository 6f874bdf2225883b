import { ScoriaError } from '../base/errors.js';

const KEPT_AT_EACH_END = 1000;

/** Runs `work`, whose errors may quote any name in a file, and keeps their messages to one line of bounded length. */
export function withOneLineErrors<T>(work: () => T): T {
  try {
    return work();
  } catch (error) {
    if (!(error instanceof ScoriaError)) throw error;
    const { message } = error;
    const isLong = message.length > 2 * KEPT_AT_EACH_END;
    const kept = isLong ? `${message.slice(0, KEPT_AT_EACH_END)}…${message.slice(-KEPT_AT_EACH_END)}` : message;
    error.message = kept.replace(/\p{Cc}/gu, ' ');
    throw error;
  }
}
